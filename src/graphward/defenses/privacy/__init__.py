"""Training that protects edges."""
