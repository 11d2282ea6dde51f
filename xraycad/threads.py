"""Keeping NumPy's matrix products on one thread while XRayCAD computes.

The products are small, so more threads gain little. Their threads also wait for each other in a
busy loop. If another program used one core of two, a radiograph took twenty times as long.
"""

from collections.abc import Callable
from functools import wraps
from importlib.util import find_spec


def on_one_thread[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that does many matrix products."""

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        # Slicer does not bundle threadpoolctl, and a lesion must be measurable without it.
        if not find_spec("threadpoolctl"):
            return function(*args, **kwargs)
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1, "blas"):
            return function(*args, **kwargs)

    return limited
