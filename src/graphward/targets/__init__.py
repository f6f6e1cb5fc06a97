"""What is audited: resolving a MODEL, model folders, and --expect."""
