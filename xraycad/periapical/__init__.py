"""Segment and measure a periapical lesion, and classify it (Okada et al. 2015)."""

from xraycad.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
