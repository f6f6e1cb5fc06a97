"""Attacks that recover the edges of the private graph."""
