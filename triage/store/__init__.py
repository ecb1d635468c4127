"""The SQL database, which holds the whole state."""
