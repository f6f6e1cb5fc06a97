"""Models that score pairs of nodes."""
