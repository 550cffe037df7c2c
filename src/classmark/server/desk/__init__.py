"""The desk's pages and API."""
