"""The one path from a job to its record: pools of workers, the store and the target cache."""
