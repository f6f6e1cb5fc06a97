"""A user's link predictor: how it is called, and the `LinkModel` that it becomes."""
