"""What guards cost honest users."""
