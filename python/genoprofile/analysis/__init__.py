"""Analyses of a cohort that give tables and not models."""
