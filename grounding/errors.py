"""Expected failures. A message gives the cause, the file and line, and what to do."""


class GroundingError(Exception):
    """Unusable input: annotations, predictions, a query or a model's settings."""
