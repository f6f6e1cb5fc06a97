"""GraphMI and MAP, and the descent over a relaxed adjacency that other attacks share."""
