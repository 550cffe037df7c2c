"""CSV and TSV parsing."""
