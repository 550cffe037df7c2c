"""Families over TF-IDF features."""
