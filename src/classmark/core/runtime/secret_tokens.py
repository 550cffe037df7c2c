"""Random tokens, with enough entropy that a fast hash suffices to store them."""

import hashlib
import secrets


def generate_secret() -> str:
    """Return a random hexadecimal token."""
    return secrets.token_hex(24)


def hash_secret(secret: str) -> str:
    """Return the hex digest of `secret`, which is stored in its place."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
