"""Fitted models: the envelope, its scorers and its file."""

# Defining a scorer registers it, so that every kind can be loaded from a file.
from genoprofile.models import cells, forest, linear, stacked

__all__ = ["cells", "forest", "linear", "stacked"]
