"""The desk's database connections, schema and migrations."""
