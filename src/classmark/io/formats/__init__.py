"""File readers: bytes to `Table`."""
