"""A spec becomes cells, an executor runs them, a store keeps their records."""
