"""The public data sets, read from their raw files without PyTorch."""
