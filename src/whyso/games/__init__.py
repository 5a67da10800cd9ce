"""Estimators over any set function. They know nothing of models."""
