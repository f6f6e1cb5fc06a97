"""All that an attacker is given: a view and an endpoint."""
