"""Methods: frozen options, and a `fit` that gives a model."""
