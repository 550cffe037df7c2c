"""The page and API of `classmark label`."""
