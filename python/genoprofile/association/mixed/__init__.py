"""A polygenic random effect for single-variant tests, leaving out the tested chromosome."""
