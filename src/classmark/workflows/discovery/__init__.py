"""Propose categories for unlabelled texts."""
