"""Graphs whose links are predicted: their pairs, their readers, and what is held out."""
