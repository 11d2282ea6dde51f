"""The status of a result, and the method that made it."""

from enum import StrEnum

from xraycad.errors import InputError


class Status(StrEnum):
    """Whether a result can be used: `ok`, `review` or `failed`.

    A `review` result keeps its measurements, but has no class. A `failed` result has neither.
    """

    OK = "ok"
    REVIEW = "review"
    FAILED = "failed"


class Method(StrEnum):
    """XRayCAD's own method (`default`), or the method as it was published (`paper`)."""

    DEFAULT = "default"
    PAPER = "paper"

    @classmethod
    def _missing_(cls, value: object) -> None:
        raise InputError(f"The method must be 'default' or 'paper', not '{value}'.")
