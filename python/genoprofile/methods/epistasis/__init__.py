"""Searches for sets of interacting variants."""
