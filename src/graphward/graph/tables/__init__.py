"""A folder of tables, as people save them."""
