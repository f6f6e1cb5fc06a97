"""Questions become jobs."""
