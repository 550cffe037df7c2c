"""The `shortlist` family: sparse scores for the most likely of very many classes."""
