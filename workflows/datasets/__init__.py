"""Annotations joined to the features of their videos."""
