"""A separate file of features, whether a matrix, JSON or a table, and the node of each row."""
