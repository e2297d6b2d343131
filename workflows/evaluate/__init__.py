"""Scoring models against labels: one in full, or several side by side."""
