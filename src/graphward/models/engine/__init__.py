"""The built-in architectures and their batched trainer."""
