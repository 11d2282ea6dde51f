"""Work in two parts, so that the console and the panel's thread run the same code."""

import shutil
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import slicer

import xraycad
from xraycad.errors import CancelledError, XRayCADError
from xraycad.progress import PROGRESS_MARK, Progress, ignore_progress
from xraycad.scene import packages
from xraycad.scene.nodes import Node, is_present


@dataclass(frozen=True)
class Task[T]:
    """One job, split into its computation and its change to the scene.

    Attributes:
        compute: the computation. It may run on any thread, so it must not touch a node.
        show: puts the result in the scene. It runs on the main thread.
        needs: the nodes that must still exist when the result is shown.
    """

    compute: Callable[[Progress], Any]
    show: Callable[[Any], T]
    needs: tuple[Node, ...] = ()

    def run(self) -> T:
        """Compute and show the result, on the calling thread."""
        return self.finish(self.compute(ignore_progress))

    def finish(self, outcome: Any) -> T:
        """Show a computed result."""
        if not all(map(is_present, self.needs)):
            raise CancelledError(
                "The work was stopped, because its data was removed from the scene."
            )
        return self.show(outcome)


def command_task(*arguments: str | Path) -> Task[str]:
    """The `xraycad` command in a process of its own, since worker pools hang inside Slicer.

    Its result is what the command printed.
    """
    packages.ensure(packages.EVERYTHING)
    if not (python := shutil.which("PythonSlicer")):
        raise XRayCADError("PythonSlicer was not found. Install Slicer again.")
    words = [str(word.absolute()) if isinstance(word, Path) else word for word in arguments]

    def compute(progress: Progress) -> str:
        process = slicer.util.launchConsoleProcess(
            [python, "-m", "xraycad", *words, "--progress-lines"],
            useStartupEnvironment=False,
            cwd=str(Path(xraycad.__file__).parents[1]),
        )
        lines = []
        # PythonSlicer is only a launcher. What stops the work behind it is the closed pipe.
        with process, closing(process.stdout):
            for line in process.stdout:
                if line.startswith(PROGRESS_MARK):
                    progress(float(line.removeprefix(PROGRESS_MARK)))
                else:
                    lines.append(line.strip())
        if process.returncode:
            raise XRayCADError((lines or ["The work was stopped."])[-1].removeprefix("Error: "))
        return "\n".join(lines)

    return Task(compute, str)
