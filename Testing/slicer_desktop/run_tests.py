"""Slicer runs this file for `Tools/run.py test-desktop`. Its exit status is that of pytest."""

import json
import os
import sys
import traceback

import slicer

from xraycad.scene import packages

_TESTS = "Testing/scene/panels Testing/scene/test_console.py"


def main():
    status = 1
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__  # not the Python console
    try:
        packages.ensure((*packages.EVERYTHING, "pytest>=8", "hypothesis>=6"), in_testing=True)
        import pytest

        options = ["--capture=sys", "-p", "no:faulthandler", "-o", f"testpaths={_TESTS}"]
        status = pytest.main([*options, *json.loads(os.environ["XRAYCAD_ARGUMENTS"])])
    except Exception:  # noqa: BLE001 - Slicer must exit in any case
        traceback.print_exc()
    slicer.util.exit(int(status))


main()
