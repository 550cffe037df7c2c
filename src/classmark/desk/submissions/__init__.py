"""Submission intake, queries and similarity search."""
