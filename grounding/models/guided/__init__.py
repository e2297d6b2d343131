"""A model that starts from the zero-shot answer and learns a user's wording, boundaries and lengths."""

from grounding.models.guided.model import Guided

__all__ = ["Guided"]
