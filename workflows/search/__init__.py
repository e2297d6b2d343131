"""Moments across a whole library of videos."""
