"""Comparison of recipes on the same splits."""
