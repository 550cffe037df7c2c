"""The prediction API and `classmark serve`."""
