"""Test a suspect against a key."""
