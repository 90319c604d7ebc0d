"""Tables of phenotypes, genotypes, weights and summary statistics."""
