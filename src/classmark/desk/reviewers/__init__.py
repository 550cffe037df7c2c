"""Reviewer import, ranking and assignment."""
