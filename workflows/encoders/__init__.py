"""Queries in the forms that models read: word ids, text embeddings, and pictures' rows."""
