"""Attacks. Each receives a view and an endpoint, and nothing else."""
