"""Kernel extraction: regression on propagated features, with chosen queries."""
