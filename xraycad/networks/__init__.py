"""Small convolutional networks, applied with NumPy, and their weights."""
