"""File writers: `Table` to bytes."""
