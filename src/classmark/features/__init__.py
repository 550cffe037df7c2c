"""Turn documents into numbers."""
