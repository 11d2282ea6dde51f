"""Set up .venv in the checkout, and run one job in it. Further words go to that job."""

import os
import subprocess
import sys
import venv
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
SCRIPTS = CHECKOUT / ".venv" / ("Scripts" if os.name == "nt" else "bin")

# The extras that each job needs, and its commands.
JOBS = {
    "demo": ("", ["xraycad demo"]),
    "test": ("[test]", ["pytest -n 2"]),
    "lint": ("[test,lint]", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "benchmark": ("[test,benchmark]", ["python Testing/benchmarks"]),
    "package": ("[package]", ["python Tools/package_extension.py"]),
}


def main(job: str = "", *words: str) -> None:
    """Ends with the status of the first command that fails."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this file is what an older Python meets first
        sys.exit("XRayCAD needs Python 3.11 or newer.")
    if job not in JOBS:
        sys.exit(f"usage: python Tools/run.py {{{','.join(JOBS)}}} ...\n{__doc__}")
    extras, commands = JOBS[job]
    if not _works():
        # uv's and mise's Pythons find their libraries only through a link, not from a copy.
        venv.create(SCRIPTS.parent, clear=True, symlinks=os.name != "nt", with_pip=True)
    print("Installing into .venv; the first time takes a minute or two.", flush=True)
    _run(f"python -m pip install -q -c Tools/slicer-versions.txt -e .{extras}")
    for command in commands:
        _run(command, *words)


def _works() -> bool:
    """Whether .venv has a Python that starts and has pip."""
    try:
        trial = subprocess.run([SCRIPTS / "python", "-c", "import pip"], capture_output=True)
    except OSError:
        return False
    return trial.returncode == 0


def _run(command: str, *words: str) -> None:
    program, *arguments = command.split()
    settings = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    if program == "lint-imports":
        settings["PYTHONPATH"] = os.pathsep.join(["PeriapicalCAD", "PneumoCAD"])
    line = [str(SCRIPTS / program), *arguments, *words]
    if status := subprocess.call(line, cwd=CHECKOUT, env=os.environ | settings):
        sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
