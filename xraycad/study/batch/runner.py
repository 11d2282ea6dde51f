"""Running one function on many cases in parallel. A run can resume, and survives bad files."""

import hashlib
import json
import multiprocessing
import os
import sys
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any

from xraycad.errors import InputError, XRayCADError, expect
from xraycad.progress import Progress, check_progress, ignore_progress
from xraycad.study.batch.stamps import Stamps, software_stamp
from xraycad.study.batch.store import Outcome, Store

CRASHED = "The image decoder crashed on this file, or it ran out of memory."
_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "ITK_GLOBAL_DEFAULT_NUMBER_OF_THREADS",
)
_IDLE_WORKER_S = 30

Work = Callable[..., Outcome]


@dataclass(frozen=True, slots=True)
class Job:
    """One case.

    Attributes:
        arguments: the arguments of the function that measures it.
        reads: its image, and then any other files that it reads.
        is_scan: whether a DICOM file is read together with those beside it.
    """

    arguments: tuple[Any, ...]
    reads: tuple[Path, ...]
    is_scan: bool = False

    def key(self, settings: Any, stamps: Stamps) -> str:
        """A hash that changes with the arguments, the files, the settings and the software."""
        files = [stamps.of(path, with_neighbours=self.is_scan) for path in self.reads]
        content = json.dumps([software_stamp(), settings, self.arguments, files], default=repr)
        return hashlib.sha256(content.encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Workers:
    """Where a batch or a training run does its work.

    Attributes:
        jobs: the number of worker processes. The default is one for each core. With 0, the work
            runs in the calling process, so a crash in an image decoder ends that process.
        scheduler: the address of a Dask cluster. Its workers must see the files at the same paths.
    """

    jobs: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        expect(self.jobs, Integral | None, "The number of jobs must be a whole number")
        expect(self.scheduler, str | None, "The scheduler must be an address")

    @property
    def count(self) -> int:
        """How many cases run at once on this computer."""
        from joblib import cpu_count

        return cpu_count() if self.jobs is None else max(1, self.jobs)


class CommandWorkers(Workers):
    """The workers of the command's own process, which is safe to fork on Linux.

    A forked worker starts at once, because it need not import anything. A process that XRayCAD does
    not own, such as Slicer, may have threads that make forking unsafe.
    """


def run_batch(
    store: Store,
    work: Work,
    settings: Any,
    jobs: Sequence[Job],
    workers: Workers,
    progress: Progress = ignore_progress,
    stamps: Stamps | None = None,
) -> list[str]:
    """Run the jobs whose outcomes are not in the store yet, and return every job's key.

    `settings` must describe everything that affects `work`, apart from a job's own arguments.
    """
    expect(workers, Workers, "`workers` must be a Workers, such as Workers(jobs=2)")
    check_progress(progress)
    stamps = stamps or Stamps()
    keys = [job.key(settings, stamps) for job in jobs]
    missing = {key: job for key, job in zip(keys, jobs, strict=True) if not store.has(key)}
    progress(1 - len(missing) / max(len(keys), 1))
    for done, (key, outcome) in enumerate(_outcomes(work, deque(missing.items()), workers), 1):
        store.put(key, outcome)
        progress(1 - (len(missing) - done) / len(keys))
    store.save()
    return keys


def _attempt(work: Work, arguments: tuple[Any, ...]) -> Outcome:
    try:
        with warnings.catch_warnings(action="ignore"):  # decoders quote headers in theirs
            return work(*arguments)
    except InputError as error:
        return Outcome.failure(str(error), error.kind)
    except XRayCADError as error:
        return Outcome.failure(str(error))
    except Exception as error:  # noqa: BLE001 - nothing that one file does may stop the run
        return Outcome.failure(f"Unexpected {type(error).__name__}: {error}")


def _outcomes(
    work: Work, waiting: deque[tuple[str, Job]], workers: Workers
) -> Iterator[tuple[str, Outcome]]:
    """Run the jobs. A crash ends all running jobs, so each of those then runs again alone."""
    if workers.jobs == 0 and not workers.scheduler:
        from threadpoolctl import threadpool_limits

        with threadpool_limits(1):  # rounds as the workers do
            yield from ((key, _attempt(work, job.arguments)) for key, job in waiting)
        return
    suspects: deque[tuple[str, Job]] = deque()
    while waiting or suspects:
        with _pool(workers, len(waiting) + len(suspects)) as (pool, width, crash):
            lost: list[tuple[str, Job]] = []
            yield from _until_crash(pool, work, suspects, 1, crash, lost)
            if lost:
                _check_workers_start(workers)
                yield lost[0][0], Outcome.failure(CRASHED)
            else:
                yield from _until_crash(pool, work, waiting, width, crash, lost)
                suspects += lost


def _until_crash(
    pool: Executor,
    work: Work,
    waiting: deque[tuple[str, Job]],
    width: int,
    crash: type[Exception],
    lost: list[tuple[str, Job]],
) -> Iterator[tuple[str, Outcome]]:
    """Keep `width` jobs under way and no more, so that memory stays flat."""
    running: dict[Future[Outcome], tuple[str, Job]] = {}
    while running or (waiting and not lost):
        try:
            while waiting and not lost and len(running) < width:
                future = pool.submit(_attempt, work, waiting[0][1].arguments)
                running[future] = waiting.popleft()
        except crash:
            if not running:
                return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            entry = running.pop(future)
            try:
                yield entry[0], future.result()
            except crash:
                lost.append(entry)


def _check_workers_start(workers: Workers) -> None:
    """Check that a worker can start at all, before a file is blamed for a crash."""
    with _pool(workers, 1) as (pool, _, crash):
        try:
            pool.submit(os.getpid).result()
        except crash as error:
            raise XRayCADError(
                "Worker processes cannot start on this computer. Use --jobs 0."
            ) from error


@contextmanager
def _pool(workers: Workers, jobs: int) -> Iterator[tuple[Executor, int, type[Exception]]]:
    """An executor, how many jobs keep it busy, and what it raises when a worker dies."""
    if workers.scheduler:
        with _cluster(workers.scheduler) as cluster:
            yield cluster
        return
    from joblib.externals.loky import ProcessPoolExecutor

    count, one_thread = min(workers.count, jobs), dict.fromkeys(_THREAD_COUNTS, "1")
    how: dict[str, Any] = {"timeout": _IDLE_WORKER_S, "env": one_thread}
    if isinstance(workers, CommandWorkers) and sys.platform == "linux":
        how = {"context": multiprocessing.get_context("fork")}
    pool = ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(), one_thread), **how
    )
    try:
        yield pool, 2 * count, BrokenExecutor
    finally:
        pool.shutdown(kill_workers=True)


def _start_worker(parent: int, one_thread: dict[str, str]) -> None:
    from threadpoolctl import threadpool_limits

    os.environ.update(one_thread)
    threadpool_limits(1)  # for the libraries that a forked worker has loaded already
    _end_with_parent(parent)


def _end_with_parent(parent: int) -> None:
    """The workers of a killed batch must not linger. On Windows their idle timeout ends them."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Executor, int, type[Exception]]]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError(
            "--scheduler needs Dask. Install XRayCAD with its 'cluster' extra."
        ) from error
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}.") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=60)
        except TimeoutError as error:
            raise InputError(f"The Dask scheduler at {address} has no workers.") from error
        yield client.get_executor(pure=False), 2 * sum(client.nthreads().values()), KilledWorker
