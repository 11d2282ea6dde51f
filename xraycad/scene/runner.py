"""Running tasks off the GUI thread, with a progress bar, Cancel and a line for messages."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any

import qt
from slicer.i18n import tr as _

from xraycad.errors import CancelledError, XRayCADError
from xraycad.scene.tasks import Task

_NAP_S = 0.005


class _Run:
    def __init__(self, task: Task[Any], then: Callable[[Any], None]) -> None:
        self.task, self.then = task, then
        self.outcome: Future[Any] = Future()
        self.done, self.cancelled = 0.0, False
        self.thread = threading.Thread(target=self._compute, daemon=True)
        self.thread.start()

    def _compute(self) -> None:
        try:
            self.outcome.set_result(self.task.compute(self._progress))
        except Exception as error:  # noqa: BLE001 - raised again on the main thread
            self.outcome.set_exception(error)

    def _progress(self, done: float) -> None:
        if self.cancelled:
            raise CancelledError("Cancelled.")
        self.done = done


class Runner:
    """Runs one task at a time. A new task cancels the previous one."""

    def __init__(self, progressBar: Any, cancelButton: Any, label: Any) -> None:
        self._bar, self._button, self._label = progressBar, cancelButton, label
        self._run: _Run | None = None
        self._ending: list[_Run] = []
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._poll)
        cancelButton.connect("clicked()", lambda: self.cancel(_("Cancelled.")))
        self.cancel()

    @property
    def busy(self) -> bool:
        """Whether any thread is still at work."""
        return bool(self._run or self._ending)

    def start(self, prepare: Callable[[], Task[Any]], then: Callable[[Any], None]) -> None:
        """Make a task and run it; `then` gets its result."""
        self.cancel()
        with self.reporting():
            self._run = _Run(prepare(), then)
            self._showProgress(True)
            self._timer.start(0)

    def cancel(self, message: str = "") -> None:
        """Stop the thread at its next report of progress, and discard its result."""
        if self._run:
            self._run.cancelled = True
            self._ending.append(self._run)
        self._run = None
        self._showProgress(False)
        self.say(message)

    def say(self, message: str) -> None:
        """Show a text in the message label."""
        self._label.setText(message)
        self._label.setVisible(bool(message))

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show errors in the message label. An unexpected one also goes to Slicer's log."""
        try:
            yield
        except XRayCADError as error:
            self.say(str(error))
        except Exception as error:
            self.say(_("Unexpected error: {error}").format(error=repr(error)))
            raise

    def _showProgress(self, shown: bool) -> None:
        self._bar.setValue(0)
        self._bar.setVisible(shown)
        self._button.setVisible(shown)

    def _poll(self) -> None:
        time.sleep(_NAP_S)  # Slicer's idle event loop holds the GIL; only this lets threads run
        self._ending = [run for run in self._ending if run.thread.is_alive()]
        if not self.busy:
            self._timer.stop()
        if run := self._run:
            self._bar.setValue(round(100 * run.done))
            if run.outcome.done():
                self._run = None
                self._showProgress(False)
                with self.reporting():
                    run.then(run.task.finish(run.outcome.result()))
