"""The `encoder` family: kernel ridge regression over a frozen encoder."""
