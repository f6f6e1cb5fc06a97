"""Guards change what an endpoint answers."""
