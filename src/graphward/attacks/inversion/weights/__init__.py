"""Read edges from a model's weights, with no query."""
