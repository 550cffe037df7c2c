"""Rank rows for one rare class, and test when to stop."""
