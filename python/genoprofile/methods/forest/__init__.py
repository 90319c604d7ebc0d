"""Random forests, and variant selection with them."""
