"""Keeping NumPy's matrix products on one thread while XRayCAD computes.

The products are small, so more threads gain little. Their threads also wait for each other in a
busy loop. If another program used one core of two, a radiograph took twenty times as long.
"""

from collections.abc import Callable
from contextlib import nullcontext
from functools import cache, wraps
from importlib.util import find_spec
from typing import Any


def on_one_thread[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that does many matrix products."""

    @wraps(function)
    def limited(*args: P.args, **kwargs: P.kwargs) -> T:
        # Slicer does not bundle threadpoolctl, and a lesion must be measurable without it.
        with _controller().limit(limits=1) if find_spec("threadpoolctl") else nullcontext():
            return function(*args, **kwargs)

    return limited


@cache
def _controller() -> Any:
    """Searching the libraries that Slicer has loaded takes a tenth of a second."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")
