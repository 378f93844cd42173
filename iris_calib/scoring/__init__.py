"""The scorecard, its file, the verdict and session roll-up."""
