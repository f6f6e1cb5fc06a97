"""Score and search all pairs of nodes without holding them."""
