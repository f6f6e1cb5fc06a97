"""Score the target on its own task."""
