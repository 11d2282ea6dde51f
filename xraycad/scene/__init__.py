"""What both modules need from Slicer. Engine objects from here are in the world's LPS frame."""

from xraycad.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
