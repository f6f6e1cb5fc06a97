"""graphward.toml: the options of an audit, kept in a file."""
