"""Exports of reference managers and literature databases: one row per record."""
