"""Readers of graphs with several kinds of node."""
