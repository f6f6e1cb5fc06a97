"""What every layer shares: errors, records, settings, seeds and files."""
