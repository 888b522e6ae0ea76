"""scikit-learn's searches and cross-validation functions, on the loop that shares work."""
