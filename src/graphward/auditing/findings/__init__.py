"""Records become levels, advice and gates."""
