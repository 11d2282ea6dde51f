"""Set up a virtual environment in the checkout, and run one job in it.

Further arguments are passed to the job. `test` runs `test-engine` and then `test-slicer`.
The jobs that end in `-desktop` run inside a Slicer application, and take its path first.
"""

import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
LATEST = CHECKOUT / ".venv"  # this Python, with the latest release of each library
SLICER = CHECKOUT / ".venv-slicer"  # the Python and the library versions that Slicer bundles
SLICER_PYTHON = "3.12"
_SLICER_VERSIONS = "Tools/slicer-versions.txt"
_SLICER_EXTRAS = "[test,slicer,lint]"
_PYTEST = ["pytest", "-n", "2", "--dist", "worksteal"]
# The scene tests run both methods. The readers and stored files depend most on library versions.
_SLICER_TESTS = "Testing/scene Testing/imaging Testing/test_stored_files.py"

# The environment and the extras that each job needs, and its commands.
JOBS = {
    "demo": (LATEST, "", [["xraycad", "demo"]]),
    "test-engine": (LATEST, "[test,browser]", [[*_PYTEST, "--ignore=Testing/scene"]]),
    "test-slow": (LATEST, "[test,browser]", [[*_PYTEST, "--ignore=Testing/scene", "-m", "slow"]]),
    "test-slicer": (SLICER, _SLICER_EXTRAS, [[*_PYTEST, "-o", f"testpaths={_SLICER_TESTS}"]]),
    # Types are checked with Slicer's libraries. With NumPy 2.6, mypy is eight times slower.
    "lint": (
        SLICER,
        _SLICER_EXTRAS,
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
    "install": (LATEST, "[test,browser]", []),
    "install-slicer": (SLICER, _SLICER_EXTRAS, []),
    "benchmark": (SLICER, "[test,slicer,benchmark]", [["python", "Testing/benchmarks"]]),
    "package": (LATEST, "[package]", [["python", "Tools/package_extension.py"]]),
}
DESKTOP_JOBS = {
    "test-desktop": "run_tests.py",
    "benchmark-desktop": "time_panels.py",
    "photograph-desktop": "take_screenshots.py",
}
NO_SLICER_PYTHON = (
    f"This needs Python {SLICER_PYTHON}, which is the version in Slicer. Install it so that the "
    f"command python{SLICER_PYTHON} works, or set XRAYCAD_SLICER_PYTHON to its path."
)


def main(job: str = "", *words: str) -> None:
    """Run a job, and exit with the status of the first command that fails."""
    if sys.version_info < (3, 12):  # noqa: UP036 - this file is what an older Python meets first
        sys.exit("XRayCAD needs Python 3.12 or newer.")
    if job == "test":
        main("test-engine", *words)
        if _find_slicer_python() or os.environ.get("CI"):
            main("test-slicer", *words)
        else:
            print(f"The tests of the Slicer modules did not run. {NO_SLICER_PYTHON}")
        return
    if job in DESKTOP_JOBS:
        sys.exit(_run_in_desktop(job, *words))
    if job not in JOBS:
        jobs = ", ".join(["test", *JOBS, *DESKTOP_JOBS])
        sys.exit(f"usage: python Tools/run.py JOB ...\nThe jobs are {jobs}.\n{__doc__}")
    environment, extras, commands = JOBS[job]
    python, pins = sys.executable, []
    if environment == SLICER:
        python, pins = _find_slicer_python(), ["-c", _SLICER_VERSIONS]
        if not python:
            sys.exit(NO_SLICER_PYTHON)
    scripts = environment / ("Scripts" if os.name == "nt" else "bin")
    version = "import sys; print(sys.version_info[:2])"
    if _printed([scripts / "python"], f"import pip; {version}") != _printed([python], version):
        subprocess.run([python, "-m", "venv", "--clear", environment], check=True)
    wanted = [(CHECKOUT / name).read_bytes() for name in ("pyproject.toml", _SLICER_VERSIONS)]
    stamp = environment / hashlib.sha256(repr([CHECKOUT, wanted, extras]).encode()).hexdigest()[:12]
    if not stamp.exists():
        print(f"Installing into {environment.name}. This takes a minute or two.", flush=True)
        _run(scripts, "python", "-m", "pip", "install", "-q", *pins, "-e", f".{extras}")
        stamp.touch()
    for command in commands:
        _run(scripts, *command, *words)


def _run_in_desktop(job: str, application: str = "", *words: str) -> int | str:
    """Returns the exit status, or a message. Slicer's own settings are not touched."""
    program = Path(application).absolute()
    if program.suffix == ".app":
        program /= "Contents/MacOS/Slicer"
    if not program.is_file():
        return f"Give the path of the Slicer program, as in: run.py {job} Slicer-5.12/Slicer"
    line: list[str | Path] = [program, "--no-splash", "--testing", "--ignore-slicerrc"]
    line += ["--additional-module-paths", CHECKOUT / "PeriapicalCAD", CHECKOUT / "PneumoCAD"]
    line += ["--python-script", CHECKOUT / "Testing/slicer_desktop" / DESKTOP_JOBS[job]]
    settings = os.environ | {"XRAYCAD_ARGUMENTS": json.dumps(words)}
    return subprocess.call(line, cwd=CHECKOUT, env=settings)


def _find_slicer_python() -> str:
    """The path of a Python of Slicer's version, or an empty string."""
    named = os.environ.get("XRAYCAD_SLICER_PYTHON", f"python{SLICER_PYTHON}")
    code = "import sys; print(sys.executable)"
    return _printed([named], code) or _printed(["py", f"-{SLICER_PYTHON}"], code)


def _printed(python: list[str | Path], code: str) -> str:
    """What some code prints, or an empty string if that Python does not start."""
    settings = os.environ | {"PYENV_VERSION": SLICER_PYTHON}  # pyenv hides inactive versions
    try:
        trial = subprocess.run([*python, "-c", code], capture_output=True, text=True, env=settings)
    except OSError:
        return ""
    return trial.stdout.strip() if trial.returncode == 0 else ""


def _run(scripts: Path, program: str, *arguments: str) -> None:
    settings = {"PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    if program == "lint-imports":
        settings["PYTHONPATH"] = os.pathsep.join(["PeriapicalCAD", "PneumoCAD"])
    line = [str(scripts / program), *arguments]
    if status := subprocess.call(line, cwd=CHECKOUT, env=os.environ | settings):
        sys.exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
