"""The panels in a Slicer application, which needs a screen."""

import subprocess
import sys

from measuring import folder


def desktop():
    """What a user waits for in Slicer, until the views have been drawn."""
    line = [sys.executable, "Tools/run.py", "benchmark-desktop", folder("XRAYCAD_SLICER")]
    subprocess.run(line, check=True)
