"""Records as terminal text, HTML, figures and LaTeX."""
