"""Randomised subjects, scanners and users, from which the lesion network learns."""
