"""Tests of single variants, haplotypes, pairs and triples."""
