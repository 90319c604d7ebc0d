"""Whole studies, built from methods and validation."""
