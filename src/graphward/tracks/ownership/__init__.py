"""Mark a model, and score what that costs."""
