"""Recover edges, and score the guesses."""
