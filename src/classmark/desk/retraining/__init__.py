"""Retraining from editors' decisions, and model versions."""
