"""Streaming, resumable prediction."""
