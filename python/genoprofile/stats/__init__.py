"""Distributions, regression, intervals and multiple testing, on plain arrays."""
