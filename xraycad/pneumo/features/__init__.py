"""The texture features of each lung zone."""
