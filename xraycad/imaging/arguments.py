"""Checks of what a caller passes to the readers and the image classes."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError, expect


def real_numbers(values: Any) -> NDArray[np.float64]:
    """Convert a number or numbers to a flat array. Anything else gives an empty array."""
    try:
        array = np.ravel(values)
    except ValueError:
        return np.empty(0)
    return array.astype(float) if array.dtype.kind in "iuf" else np.empty(0)


def check_real_array(values: Any, what: str) -> None:
    """Refuse anything but an array of real numbers."""
    expect(values, np.ndarray, f"{what} must be a NumPy array")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {values.dtype}.")


def check_descriptions(image: Any) -> None:
    """Refuse a wrong type in those fields of a dataclass that hold text, or lines of text."""
    for field in fields(image):
        value = getattr(image, field.name)
        if field.default == "":
            expect(value, str, f"{field.name} must be a string")
        if field.default == ():
            expect(value, tuple | list, f"{field.name} must be a tuple")
