"""What a model predicts: a level and an output."""
