"""Document parsers: bytes to blocks."""
