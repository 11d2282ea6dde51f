"""Checks of what a caller passes to the readers and the image classes."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import InputError


def real_numbers(values: Any) -> NDArray[np.float64]:
    """A caller's number or numbers as a flat array, which is empty if they are anything else."""
    try:
        array = np.ravel(values)
    except ValueError:
        return np.empty(0)
    return array.astype(float) if array.dtype.kind in "iuf" else np.empty(0)


def check_real_array(values: object, what: str) -> None:
    """Refuse anything but an array of real numbers."""
    if not isinstance(values, np.ndarray):
        raise InputError(f"{what} must be a NumPy array, not {type(values).__name__}.")
    if values.dtype.kind not in "biuf":
        raise InputError(f"{what} must be real numbers, not {values.dtype}.")


def check_descriptions(image: Any) -> None:
    """Refuse a wrong type in those fields of a dataclass that hold text, or lines of text."""
    for field in fields(image):
        value = getattr(image, field.name)
        if field.default == "" and not isinstance(value, str):
            raise InputError(f"{field.name} must be a string, not {type(value).__name__}.")
        if field.default == () and not isinstance(value, tuple | list):
            raise InputError(f"{field.name} must be a tuple, not {type(value).__name__}.")
