"""Public names that are imported on first use, so that Slicer and `--help` start quickly.

A package lists its names once, in `__init__.pyi`, which editors and type checkers read too. This
is Scientific Python's convention (SPEC 1). Its lazy-loader package does not come with Slicer.
"""

import ast
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any


def attach_stub(
    package: str, init_file: str
) -> tuple[Callable[[str], Any], Callable[[], list[str]], list[str]]:
    """Make a package's `__getattr__`, `__dir__` and `__all__` from the imports in its stub."""
    stub = ast.parse(Path(init_file).with_suffix(".pyi").read_bytes())
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    modules = {alias.name: node.module for node in imports for alias in node.names}

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module '{package}' has no attribute '{name}'")
        if modules[name] is None:  # from . import name
            return import_module(f"{package}.{name}")
        return getattr(import_module(f"{package}.{modules[name]}"), name)

    names = sorted(modules)
    return load, names.copy, names
