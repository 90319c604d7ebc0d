"""Fitted models: the envelope, its scorers and its file."""
