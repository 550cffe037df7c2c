"""Convolutional and recurrent families over word vectors."""
