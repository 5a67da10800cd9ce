"""The audit: train or take a model, explain it, and judge each feature."""
