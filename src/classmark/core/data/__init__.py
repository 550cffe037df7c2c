"""The in-memory data types: texts, documents, targets and datasets."""
