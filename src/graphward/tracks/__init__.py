"""Run one cell, score it against the truth, and return a record."""
