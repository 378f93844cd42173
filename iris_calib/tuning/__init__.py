"""The optimiser, held-out estimates, guarantees and the scikit-learn estimator."""
