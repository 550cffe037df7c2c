"""Text preprocessing that every family and interface shares."""
