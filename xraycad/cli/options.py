"""Options that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, wraps
from pathlib import Path
from typing import Any

import click

from xraycad.progress import PROGRESS_MARK, Progress
from xraycad.status import Method

Command = Callable[..., None]
OWN_PROCESS = "own process"
PATH = click.Path(path_type=Path, readable=False)


def numbers(*counts: int) -> Callable[[Any, Any, Any], Any]:
    """A callback that reads numbers separated by commas."""

    def parse(context: Any, option: Any, text: str | tuple[str, ...] | None) -> Any:
        if not isinstance(text, str):
            return text and [parse(context, option, one) for one in text]
        try:
            values = [float(part) for part in text.strip("()[] ").split(",")]
        except ValueError:
            values = []
        if len(values) not in counts:
            wanted = " or ".join(map(str, counts))
            raise click.BadParameter(f"give {wanted} numbers separated by commas, not '{text}'.")
        return values

    return parse


def _check_pairs(option: Any, texts: tuple[str, ...]) -> None:
    if not all("=" in text for text in texts):
        raise click.BadParameter(f"write it as {option.metavar}.")


def _columns(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, list[str]]:
    """Keep every repeat, because some columns can occur once for each reader."""
    _check_pairs(option, texts)
    columns: dict[str, list[str]] = {}
    for ours, theirs in (text.split("=", 1) for text in texts):
        columns.setdefault(ours, []).append(theirs)
    return columns


def _labels(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, str]:
    _check_pairs(option, texts)
    labels: dict[str, str] = {}
    for typed, meaning in (text.rsplit("=", 1) for text in texts):
        if labels.setdefault(typed, meaning).casefold() != meaning.casefold():
            raise click.BadParameter(f"'{typed}' has two meanings. Give it one.")
    return labels


out = click.option("--out", type=PATH, required=True, metavar="DIR", help="Folder for the results.")
method = click.option(
    "--method",
    type=click.Choice([method.value for method in Method]),
    help="Use XRayCAD's own method (default), or the method as it was published (paper).",
)
model = click.option(
    "--model",
    metavar="FILE",
    help="Trained model (a model.json file). Use 'demo' for the demonstration model, which was "
    "trained on simulated images.",
)
scanner = click.option(
    "--scanner",
    default="",
    metavar="NAME",
    help="Name of the device, as it was given in training. It is needed if the image files do not "
    "name their device.",
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**31),
    default=0,
    metavar="N",
    help="Random seed for cross-validation. The default is 0.",
)
masks = click.option(
    "--masks", is_flag=True, help="Also write each segmentation into the subfolder 'masks'."
)


def export(text: str) -> Callable[[Command], Command]:
    """The option --export, with a text that says what its formats are."""
    return click.option("--export", default="", metavar="FORMATS", help=text)


# The panels give this option to every command that they run.
no_progress = click.option("--progress-lines", is_flag=True, hidden=True, expose_value=False)
by = click.option(
    "--by",
    multiple=True,
    metavar="COLUMN",
    help="Also report the results in subgroups, by this column of the sheet. This option can be "
    "repeated.",
)


def sheet(command: Command) -> Command:
    """The SHEET argument with its options, handed on as one `Sheet`."""

    @click.argument("sheet", type=PATH)
    @click.option(
        "--images",
        type=PATH,
        metavar="FOLDER",
        help="Folder of the images, if the sheet names them by accession, or by patient and date.",
    )
    @sheet_reading
    @wraps(command)
    def with_sheet(sheet: Path, images: Path | None, sheet_at: Any, **others: Any) -> None:
        command(sheet=sheet_at(sheet, images=images), **others)

    return with_sheet


def sheet_reading(command: Command) -> Command:
    """The options for reading a sheet, handed on as `sheet_at(path)`, which makes a `Sheet`."""

    @click.option(
        "--column",
        multiple=True,
        callback=_columns,
        metavar="NAME=YOURS",
        help="Use this if your sheet has another name for a column, as in 'patient=Case ID'. "
        "This option can be repeated.",
    )
    @click.option(
        "--label",
        multiple=True,
        callback=_labels,
        metavar="TEXT=MEANING",
        help="Say what a word in your sheet means. For example, 'RC=cyst' reads RC "
        "as cyst. This option can be repeated.",
    )
    @click.option(
        "--worksheet", metavar="NAME", help="Worksheet to read, if the workbook has several."
    )
    @wraps(command)
    def with_options(column: Any, label: Any, worksheet: str, **others: Any) -> None:
        from xraycad.study.io.sheets import Sheet

        command(
            sheet_at=partial(Sheet, columns=column, worksheet=worksheet, labels=label), **others
        )

    return with_options


def batch(command: Command) -> Command:
    """The options of a long run, handed on as `workers` and `progress`."""

    @click.option(
        "--jobs",
        type=click.IntRange(0, 1024),
        metavar="N",
        help="Number of worker processes. The default is one for each core. With 0, all work runs "
        "in the main process.",
    )
    @click.option(
        "--scheduler", metavar="ADDRESS", help="Address of a Dask cluster that does the work."
    )
    @click.option("--progress-lines", is_flag=True, hidden=True)
    @wraps(command)
    def with_workers(jobs: int, scheduler: str, progress_lines: bool, **others: Any) -> None:
        from xraycad.study.batch.runner import CommandWorkers, Workers

        kind = CommandWorkers if click.get_current_context().obj == OWN_PROCESS else Workers
        with progress_bar(progress_lines) as progress:
            command(workers=kind(jobs, scheduler), progress=progress, **others)

    return with_workers


@contextmanager
def progress_bar(as_lines: bool = False) -> Iterator[Progress]:
    """A bar on a terminal, or lines for another program to read."""
    if as_lines:
        yield lambda done: print(f"{PROGRESS_MARK}{done:.4f}", file=sys.stderr, flush=True)
        return
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {elapsed}, {remaining} to go"
    with tqdm(total=1, disable=None, leave=False, bar_format=layout) as bar:

        def show(done: float) -> None:
            bar.update(done - bar.n)

        yield show


def say(*lines: object) -> None:
    """Print without breaking a progress bar."""
    from tqdm import tqdm

    for line in lines:
        tqdm.write(str(line))


def finish_study(result: Any) -> None:
    """Print a `StudyResult`."""
    say(*result.messages, f"Open {result.page}")


def finish_batch(summary: Any, *, named_files_only: bool) -> None:
    """Print the summary, or fail if none of the files that were named could be read."""
    from xraycad.errors import InputError

    if summary.nothing_read and named_files_only:
        raise InputError(summary.nothing_read)
    say(summary.caption, summary)
