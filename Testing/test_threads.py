"""XRayCAD computes on one thread, and leaves the caller's setting as it was."""

from contextlib import suppress

from threadpoolctl import ThreadpoolController, threadpool_limits

from xraycad import CancelledError, periapical, pneumo


def fewest_threads():
    return min(
        pool["num_threads"] for pool in ThreadpoolController().select(user_api="blas").info()
    )


def test_both_methods_hold_the_limit_until_they_end_or_are_cancelled(jaw, chest):
    counts = []

    def cancel(_done):
        counts.append(fewest_threads())
        raise CancelledError

    with threadpool_limits(2):
        with suppress(CancelledError):
            periapical.segment_from_seeds(jaw.volume, jaw.clicks, progress=cancel)
        with suppress(CancelledError):
            pneumo.screen(chest.radiograph, progress=cancel)
        assert [*counts, fewest_threads()] == [1, 1, 2]
