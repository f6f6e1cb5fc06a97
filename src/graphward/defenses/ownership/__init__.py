"""Marks and fingerprints that tell a copy from an independent model."""
