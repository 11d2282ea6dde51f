"""Measurements of a lesion against the jaw: its extents, the cortical plate and distances."""
