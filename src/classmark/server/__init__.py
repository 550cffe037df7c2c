"""All HTTP code."""
