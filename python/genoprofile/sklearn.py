"""Any method as a scikit-learn classifier and feature selector."""
