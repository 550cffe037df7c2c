"""Sparse term features."""
