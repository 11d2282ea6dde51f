"""Folds, calibration, performance figures and their confidence intervals."""
