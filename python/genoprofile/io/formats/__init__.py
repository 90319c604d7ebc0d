"""Genotype files."""
