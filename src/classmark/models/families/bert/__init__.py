"""The `bert` family: a fine-tuned transformer."""
