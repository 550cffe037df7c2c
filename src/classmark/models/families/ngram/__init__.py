"""The `ngram` family: linear SVMs over word and character n-grams."""
