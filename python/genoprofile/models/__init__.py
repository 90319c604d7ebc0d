"""Fitted models: one envelope, the scorers that go in it, and their file."""
