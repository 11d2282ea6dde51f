"""The commands about whole studies."""

import re
import shlex
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import COMMAND, amount, in_process, row

from xraycad.study.io.tables import write_csv

_DOCS = Path(__file__).resolve().parents[2] / "Docs"


def tutorials():
    """Every command of the two tutorials, on every core."""
    row("", "seconds", "peak MB")
    for page in ("endodontic-study.md", "surveillance.md"):
        with TemporaryDirectory() as work, chdir(work):
            for line in re.findall(r"(?m)^xraycad (.*)", (_DOCS / page).read_text("utf-8")):
                time_s, peak_mb, _ = in_process(*COMMAND, *shlex.split(line))
                row(line[:43], time_s, round(peak_mb))


def readings():
    """`pneumo reconcile` on 20,000 readings of 10,000 images."""
    with TemporaryDirectory() as name:
        work, rows = Path(name), []
        for n in range(amount(10_000, 100)):
            (work / f"{n}.dcm").touch()
            for reader, step in (("A", 7), ("B", 11)):
                code = "0/0" if n % step else "1/1"
                rows.append({"image": f"{n}.dcm", "patient": n, "reader": reader, "reading": code})
        write_csv(work / "a.csv", list(rows[0]), rows)
        used = in_process(*COMMAND, "pneumo", "reconcile", work / "a.csv", "--out", work / "out")
        row("seconds, peak MB", used[0], round(used[1]))
