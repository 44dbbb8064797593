"""Estimators for scikit-learn's cross-validation, searches and pipelines."""

from .training.estimator import TreeClassifier, TreeRegressor

__all__ = ["TreeClassifier", "TreeRegressor"]
