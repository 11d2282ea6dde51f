"""How long work reports its progress and is cancelled."""

from collections.abc import Callable

from xraycad.errors import InputError

# It is called often with the fraction done, 0 to 1. To cancel, raise `CancelledError` from it.
Progress = Callable[[float], None]
PROGRESS_MARK = "progress "  # starts each line by which the command reports to a panel


def ignore_progress(done: float) -> None:
    """The default `Progress`."""


def check_progress(progress: Progress) -> None:
    """Refuse a `progress` argument that is not a function."""
    if not callable(progress):
        raise InputError("`progress` must be a function that takes the fraction done, from 0 to 1.")


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The `Progress` of one stage, which moves the overall progress from `start` to `end`."""
    check_progress(progress)
    return lambda done: progress(start + done * (end - start))
