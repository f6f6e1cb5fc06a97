"""Architectures, the training engine, users' own models and model folders."""
