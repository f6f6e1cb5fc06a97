"""Steal a marked model, and look for the mark in the copy."""
