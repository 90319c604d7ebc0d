"""Polygenic scores of many small effects."""
