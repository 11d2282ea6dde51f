"""Options that several commands share."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from xraycad.progress import PROGRESS_MARK, Progress
from xraycad.status import Method

Command = Callable[..., None]
PATH = click.Path(path_type=Path, readable=False)


def numbers(*counts: int) -> Callable[[Any, Any, Any], Any]:
    """A callback that reads numbers parted by commas."""

    def parse(context: Any, option: Any, text: str | tuple[str, ...] | None) -> Any:
        if not isinstance(text, str):
            return text and [parse(context, option, one) for one in text]
        try:
            values = [float(part) for part in text.strip("()[] ").split(",")]
        except ValueError:
            values = []
        if len(values) not in counts:
            wanted = " or ".join(map(str, counts))
            raise click.BadParameter(f"give {wanted} numbers parted by commas, not '{text}'.")
        return values

    return parse


def _check_pairs(option: Any, texts: tuple[str, ...]) -> None:
    if not all("=" in text for text in texts):
        raise click.BadParameter(f"write it as {option.metavar}.")


def _columns(context: Any, option: Any, texts: tuple[str, ...]) -> dict[str, list[str]]:
    """Every repeat is kept: the sheet knows which columns may have one for each reader."""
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
    help="Our recipe, or the one that the paper printed.",
)
model = click.option(
    "--model", metavar="FILE", help="A model.json, or 'demo' for the demonstration."
)
scanner = click.option(
    "--scanner",
    default="",
    metavar="NAME",
    help="Name of the device, as the model knows it. Give it if the files name none.",
)
seed = click.option("--seed", type=click.IntRange(0, 2**31), default=0, help="Of the folds.")
masks = click.option("--masks", is_flag=True, help="Also write each outline in masks/.")


def sheet(command: Command) -> Command:
    """The SHEET argument with its options, handed on as one `Sheet`."""

    @click.argument("sheet", type=PATH)
    @click.option(
        "--column",
        multiple=True,
        callback=_columns,
        metavar="NAME=YOURS",
        help="What the sheet calls a column. Repeat reading=YOURS for each reader's column.",
    )
    @click.option(
        "--label",
        multiple=True,
        callback=_labels,
        metavar="TEXT=MEANING",
        help="What a diagnosis or reading means, such as 'pocket cyst=cyst'.",
    )
    @click.option("--worksheet", metavar="NAME", help="In a workbook of several.")
    @wraps(command)
    def with_sheet(sheet: Path, column: Any, label: Any, worksheet: str, **others: Any) -> None:
        from xraycad.study.io.sheets import Sheet

        command(sheet=Sheet(sheet, column, worksheet, label), **others)

    return with_sheet


def batch(command: Command) -> Command:
    """The options of a long run, handed on as `workers` and `progress`."""

    @click.option(
        "--jobs",
        type=click.IntRange(0, 1024),
        metavar="N",
        help="Worker processes; by default one a core. 0 uses none.",
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
    @click.option("--progress-lines", is_flag=True, hidden=True)
    @wraps(command)
    def with_workers(jobs: int, scheduler: str, progress_lines: bool, **others: Any) -> None:
        from xraycad.study.batch.runner import Workers

        with progress_bar(progress_lines) as progress:
            command(workers=Workers(jobs, scheduler), progress=progress, **others)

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


def finish_batch(summary: Any, *, named_files_only: bool) -> None:
    """A batch that could read none of the files named to it has not done its job."""
    from xraycad.errors import InputError

    if summary.nothing_read and named_files_only:
        raise InputError(summary.nothing_read)
    say(summary.caption, summary)
