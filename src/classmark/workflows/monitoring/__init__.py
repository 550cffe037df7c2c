"""Drift, accuracy and class counts of unlabelled input."""
