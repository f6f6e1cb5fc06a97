"""Steal a model, and score the copy."""
