"""Screen chest radiographs for pneumoconiosis, zone by zone (Zhu et al. 2014)."""

from xraycad.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
