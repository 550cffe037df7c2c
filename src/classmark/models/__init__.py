"""Inference: the model, its predictions, its families and its file format."""
