"""One SVM for each zone, and their weighted vote (Zhu et al. 2014)."""
