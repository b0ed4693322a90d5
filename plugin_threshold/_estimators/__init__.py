"""The scikit-learn estimators, and what they share: folds, fitting, and getting scores from a model."""
