"""A model for a fixed list of codes, which finds every occurrence of each."""
