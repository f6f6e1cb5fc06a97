"""Train under a privacy mechanism."""
