"""Queries to tensors: tokens, word vectors and sentence vectors."""
