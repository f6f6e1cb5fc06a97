"""The four questions as a plan of runs, then findings and advice."""
