"""A folder of records as a leaderboard, tables and figures."""
