"""The PyTorch training loop. Prediction never imports it."""
