"""Tokenized corpora, lexicons and word embeddings."""
