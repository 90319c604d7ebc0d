"""Simulated genotypes and diseases, with their truth."""
