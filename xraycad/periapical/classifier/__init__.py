"""Classifying a lesion as cyst or granuloma with LDA-AdaBoost (Okada et al. 2015)."""
