"""How long work reports its progress and is cancelled."""

from collections.abc import Callable

from xraycad.errors import InputError

# Called often with the share done, 0 to 1. To cancel, raise `CancelledError` from it.
Progress = Callable[[float], None]
PROGRESS_MARK = "progress "  # starts each line by which the command reports to a panel


def ignore_progress(done: float) -> None:
    """The default `Progress`."""


def check_progress(progress: Progress) -> None:
    """Refuse what cannot be called."""
    if not callable(progress):
        raise InputError("`progress` must be a function, which is given the share done.")


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """The progress of one stage, which takes the whole from `start` to `end`."""
    check_progress(progress)
    return lambda done: progress(start + done * (end - start))
