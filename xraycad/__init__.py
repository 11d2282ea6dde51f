"""Periapical lesions in dental CBCT, and pneumoconiosis in chest radiographs.

`xraycad.periapical` and `xraycad.pneumo` hold the two methods. This package itself has the readers,
the image classes and the errors that both of them use.
"""

from xraycad.lazy import attach_stub

__version__ = "0.2.0"
DISCLAIMER = "Research software, not a medical device."

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
