"""GraphMI's studies."""
