"""Segmenting a lesion: seeds, region of interest, prior, probability map and quality checks."""
