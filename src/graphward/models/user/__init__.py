"""Users' own PyG modules as white boxes. `opening` is the way in."""
