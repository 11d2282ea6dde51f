"""Running tasks off the GUI thread, with a progress bar, Cancel and a line for messages."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

import qt
import slicer
from slicer.i18n import tr as _

from xraycad.errors import CancelledError, XRayCADError
from xraycad.scene.gui.messages import Tone, show_message
from xraycad.scene.tasks import Task

_NAP_S = 0.02


class _Run:
    def __init__(self, task: Task[Any], then: Callable[[Any], None], doing: str) -> None:
        self.task, self.then, self.doing = task, then, doing
        self.outcome: Future[Any] = Future()
        self.done, self.cancelled = 0.0, False

    def compute(self) -> None:
        try:
            self.outcome.set_result(self.task.compute(self._progress))
        except Exception as error:  # noqa: BLE001 - raised again on the main thread
            self.outcome.set_exception(error)

    def _progress(self, done: float) -> None:
        if self.cancelled:
            raise CancelledError("Cancelled.")
        self.done = done


class Runner:
    """Runs the latest task that it was given, and never more than one thread.

    Args:
        progressFrame: a widget with a progress bar and a Cancel button, or None for silent work.
        label: the label for messages, or None for silent work.
        changed: is called when a task has been started, or has ended in any way.
    """

    def __init__(
        self, progressFrame: Any, label: Any, changed: Callable[[], None] = lambda: None
    ) -> None:
        self._frame, self._label, self._changed = progressFrame, label, changed
        self._running: _Run | None = None
        self._waiting: _Run | None = None
        self._timer = qt.QTimer()
        self._timer.connect("timeout()", self._poll)
        if progressFrame:
            self._bar = progressFrame.findChild(qt.QProgressBar)
            progressFrame.findChild(qt.QPushButton).connect("clicked()", self._onCancel)
        self.cancel()

    @property
    def busy(self) -> bool:
        """Whether a thread is at work, even on a task that was cancelled."""
        return bool(self._running or self._waiting)

    @property
    def doing(self) -> str:
        """The words that were given with the task whose result is awaited, or an empty string."""
        run = self._waiting or self._running
        return run.doing if run and not run.cancelled else ""

    @property
    def shown(self) -> Any:
        """The progress bar while there is work, and otherwise the message label."""
        return self._frame if self.doing else self._label

    def start(
        self,
        prepare: Callable[[], Task[Any]],
        then: Callable[[Any], None],
        doing: str = "working",
        *,
        interrupt: bool = True,
    ) -> None:
        """Make a task and run it as soon as the thread is free.

        Args:
            prepare: makes the task.
            then: gets its result.
            doing: what `doing` gives until the task has ended.
            interrupt: whether to cancel the task that is running. One that waits is always dropped.
        """
        if interrupt:
            self.cancel()
        self._waiting = None
        with self.reporting():
            self._waiting = _Run(prepare(), then, doing)
            self._launch()
            self._timer.start(0)
        self._showProgress()
        self._changed()

    def cancel(self) -> None:
        """Stop the thread at its next report of progress, and discard its result."""
        if self._running:
            self._running.cancelled = True
        self._waiting = None
        self._showProgress()
        self.say("")

    def say(self, message: str, tone: Tone = Tone.PLAIN) -> None:
        """Show a text in the message label."""
        if self._label:
            show_message(self._label, message, tone)

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show errors in the message label. An unexpected one also goes to Slicer's log."""
        try:
            yield
        except XRayCADError as error:
            self.say(str(error), Tone.ERROR)
        except Exception as error:
            self.say(_("This was not expected: {error}").format(error=repr(error)), Tone.ERROR)
            raise

    def _onCancel(self) -> None:
        self.cancel()
        self.say(_("The work was cancelled."))
        self._changed()

    def _launch(self) -> None:
        if self._waiting and not self._running:
            self._running, self._waiting = self._waiting, None
            threading.Thread(target=self._running.compute, daemon=True).start()

    def _showProgress(self) -> None:
        if self._frame:
            run = self._waiting or self._running
            self._bar.setValue(round(100 * run.done) if run else 0)
            self._frame.setVisible(bool(self.doing))

    def _poll(self) -> None:
        if self._running:
            # Slicer's idle event loop holds the GIL, so the thread runs only during this wait.
            wait([self._running.outcome], _NAP_S)
        if (run := self._running) and run.outcome.done():
            self._running = None
            self._launch()
            if not run.cancelled:
                self._finish(run)
        self._showProgress()
        if not self.busy:
            self._timer.stop()

    def _finish(self, run: _Run) -> None:
        # A view may otherwise be drawn half-way, and show what a blind reader must not see.
        with slicer.util.RenderBlocker():
            with self.reporting():
                run.then(run.task.finish(run.outcome.result()))
            self._changed()
