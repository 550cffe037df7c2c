"""The `Table` type, and parsing of its header and columns."""
