"""Data checks: duplicates, label errors and leakage."""
