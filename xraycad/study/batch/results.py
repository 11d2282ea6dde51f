"""Running a batch and writing its files: results.csv, results.xlsx, masks and a worklist."""

import csv
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from hashlib import sha256
from itertools import compress
from pathlib import Path
from typing import Any

import xraycad
from xraycad.imaging.catalogue import stem_of
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.output import EARLIER_FOLDER, EXPORTS_FOLDER, NOT_EXPORTED, digest_of, write_bytes
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Status
from xraycad.study.batch.masks import changed_masks, mask_names, short_stem
from xraycad.study.batch.runner import Job, Work, Workers, run_batch
from xraycad.study.batch.stamps import Stamps, text_digest
from xraycad.study.batch.store import FEATURES, MASK, Store, open_store
from xraycad.study.io.case_names import with_dates
from xraycad.study.io.delimited import unescaped
from xraycad.study.io.matching import write_unmatched
from xraycad.study.io.result_folder import CaseFile, ResultFolder
from xraycad.study.io.rows import Row
from xraycad.study.io.tables import NumberColumns, Worksheet, write_csv, write_xlsx
from xraycad.study.io.worklist import Lead, Listed, Worklist

STATE_FILE = "batch.sqlite"
_FILES = ("results.csv", "results.xlsx", "worklist.html")
_TABLES_OF_0_1_0 = "tables-0.1.0"
_MOST_NAMED = 5
_MOST_ROWS_OF_FEATURES = 1000  # in a workbook, where they take 5 s for each thousand
_ORDER = (
    "The list starts with the failed cases and the cases to review, and then goes from the highest "
    "{} to the lowest. Click a count to see only those cases, or a heading to sort."
)
_URGENCY = {Status.FAILED: 0, Status.REVIEW: 1, Status.OK: 2}


@dataclass(frozen=True)
class BatchSummary:
    """The outcome of a batch. The result for each case is in `results.csv` and `results.xlsx`.

    Attributes:
        counts: the number of cases with each status.
        folder: the folder that holds the results.
        caption: messages about the whole run, such as the description of the model.
        nothing_read: if no case could be read at all, the reason for the first. Otherwise empty.
    """

    counts: Mapping[Status, int]
    folder: Path
    caption: str
    nothing_read: str = ""

    def __str__(self) -> str:
        counts = ", ".join(f"{self.counts.get(status, 0)} {status}" for status in Status)
        return f"{counts}. Open {self.folder / 'worklist.html'}"


@dataclass(frozen=True, kw_only=True)
class Batch:
    """One run over many cases. The row of a case that was read has its `fingerprint`.

    Where a mask comes with it, the row also has `mask_content`.

    Attributes:
        work: the function that measures one case.
        settings: everything that affects `work`, apart from a job's own arguments.
        jobs: one for each case.
        heads: each case's leading cells, the first of which names it.
        cells: the cells that are the same in every row, such as the model's identity.
        columns: the columns of the tables. A row may add more, in a dict named `more`.
        features: further columns of numbers. A case gives them as its file `FEATURES`, in this
            order and separated by commas.
        worklist: the layout of the worklist.
        listed: gives a case of the worklist, from its number and its row.
        audit: gives warnings and other messages about all the rows together.
        messages: what the user should read about the whole run.
        mask_stem: gives the name of a mask, from its job and its case's fingerprint.
        mask_suffix: the suffix of a mask's file.
        mask_content: gives a fingerprint of the voxels in a mask's file.
        with_mask: gives a job that measures an edited mask, or None if that mask must not be used.
        sheet: the file that lists the cases, if any.
        sheet_rows: the rows of a sheet that was matched with the images.
        ranked_by: the column whose highest values come first in the worklist.
    """

    work: Work
    settings: Any
    jobs: Sequence[Job]
    heads: Sequence[Mapping[str, Any]]
    cells: Mapping[str, Any]
    columns: Sequence[str]
    features: Sequence[str] = ()
    worklist: Worklist
    listed: Callable[[int, Mapping[str, Any]], Listed]
    audit: Callable[[Sequence[Mapping[str, Any]]], tuple[list[str], list[str]]]
    messages: Sequence[str]
    mask_stem: Callable[[Job, str], str]
    mask_suffix: str
    mask_content: Callable[[Path], str]
    with_mask: Callable[[Job, Path], Job | None]
    sheet: Path | None = None
    sheet_rows: Sequence[Row] = ()
    ranked_by: str = "score"

    def run(self, out: Path, workers: Workers, progress: Progress) -> BatchSummary:
        """Measure what `out` does not hold yet, and write every file."""
        stamps = Stamps()
        reads = (path for job in self.jobs for path in job.reads[1:])
        folder = ResultFolder(out, self._identities(self.jobs, stamps), reads)
        if os.access(out / STATE_FILE, os.F_OK) and not folder.has_written(_FILES[0]):
            _upgrade(folder)
        folder.check(_FILES)
        with open_store(out / STATE_FILE) as store:
            keys = run_batch(store, self.work, self.settings, self.jobs, workers, progress, stamps)
            results = _Results(self, folder, store, keys)
            # Two discs are not one input because each has the same logo or an empty file.
            usable = [row["status"] != Status.FAILED for row in results.stored]
            results.measure_edited_masks(workers)
            return results.write(self._identities(compress(self.jobs, usable), stamps))

    def _identities(self, by_content: Iterable[Job], stamps: Stamps) -> list[CaseIdentity]:
        """Identify the input. A run continues an earlier one if they share an image or a sheet."""
        paths = [*(job.reads[0] for job in self.jobs if job.reads), self.sheet]
        marks = [text_digest([str(path.absolute())]) for path in paths if path]
        marks += [stamps.of(job.reads[0]).content for job in by_content if job.reads]
        return list(map(CaseIdentity, marks))


def _upgrade(folder: ResultFolder) -> None:
    """Release 0.1.0 kept no record of its tables. They may have been edited, so they are kept."""
    with open_store(folder.path / STATE_FILE) as store:
        if (masks := store.masks_of_0_1_0()) is None:
            return
        kept = folder.path / _TABLES_OF_0_1_0
        tables = [*(folder.path / name for name in _FILES), *folder.path.glob("worklist-*.html")]
        for file in tables:
            if file.is_file() and not (kept / file.name).exists():
                kept.mkdir(exist_ok=True)
                file.rename(kept / file.name)
        folder.adopt(masks)
        store.forget_masks_of_0_1_0()


@dataclass
class _Results:
    """A batch's outcomes, and the cells that each row gains from the run as a whole."""

    batch: Batch
    folder: ResultFolder
    store: Store
    keys: list[str]
    added: list[dict[str, Any]] = field(init=False)

    def __post_init__(self) -> None:
        self.added = [{"notes": []} for _ in self.keys]
        self.messages = list(self.batch.messages)
        self.stored = list(map(self.store.row, self.keys))
        self.cases: list[Any] = [row.get("fingerprint") for row in self.stored]
        first_seen: dict[str, int] = {}
        for index, case in enumerate(self.cases):
            if case and (first := first_seen.setdefault(case, index)) < index:
                name = next(iter(self.batch.heads[first].values()))
                self.added[index] = {
                    "duplicate_of": name,
                    "notes": [f"This case is a duplicate of {name}."],
                }

    def measure_edited_masks(self, workers: Workers) -> None:
        """Measure a case again with its mask, if the user has corrected that mask.

        A mask that was only saved again, or that is a copy of another case's mask, is not a
        correction.
        """
        batch, recorded, again = self.batch, self.folder.cases, {}
        changed = changed_masks(self.folder, batch.mask_content)
        ours = {file.content for file in recorded.values()}
        edited = {recorded[n].case: n for n in changed if n in recorded and changed[n] not in ours}
        resaved = {content: name for name, content in changed.items() if content in ours}
        for index, case in enumerate(self.cases):
            if name := edited.get(case):
                if job := batch.with_mask(batch.jobs[index], (self.folder.path / name).absolute()):
                    again[index] = job
                    self.added[index]["mask"] = name
                    self.added[index]["notes"].append(f"Your edited mask {name} was used.")
            elif resaved:
                name = resaved.get(self.stored[index].get("mask_content", ""))
                if name and recorded[name].case == case:
                    self.added[index]["mask"] = name
        jobs = list(again.values())
        keys = run_batch(self.store, batch.work, batch.settings, jobs, workers, ignore_progress)
        for index, key in zip(again, keys, strict=True):
            self.keys[index], self.stored[index] = key, self.store.row(key)
        used = {cells.get("mask") for cells in self.added}
        unused = [n for n in changed if n not in used and not self.folder.is_input(n)]
        if unused:
            self.messages.append(
                "Some edited or added mask files were kept, but no row uses them: "
                f"{', '.join(unused[:_MOST_NAMED])} ({len(unused)} in all). To use such a mask, "
                "give it as input."
            )

    def write(self, identities: list[CaseIdentity]) -> BatchSummary:
        """Write every file, and record `identities` as their input."""
        batch, masks = self.batch, self._name_masks()
        cases = {
            name: CaseFile(self.cases[index], self.stored[index].get("mask_content", ""))
            for index, name in masks.items()
        }
        rows = [self._row(index) for index in range(len(self.keys))]
        exports = self._name_exports(rows)
        more = list(dict.fromkeys(name for row in rows for name in row.get("more", ())))
        columns = [*batch.columns, *more]
        worklist = replace(
            batch.worklist, headings={**batch.worklist.headings, **{n: n for n in more}}
        )
        listed = [batch.listed(number, row) for number, row in enumerate(rows, 1)]
        listed.sort(key=lambda case: urgency(case.cells["status"], case.cells.get(batch.ranked_by)))
        warnings, remarks = map(list, batch.audit(rows))
        if problems := [row["not_exported"] for row in rows if row.get("not_exported")]:
            warnings.append(f"{len(problems)} of {len(rows)} {NOT_EXPORTED}. {problems[0]}")
        self._keep_earlier_run(exports.values())
        messages, counts = [*self.messages, *remarks], worklist.counts(listed)
        if batch.features and len(rows) > _MOST_ROWS_OF_FEATURES:
            messages.append("This batch is large, so its features are only in results.csv.")
        worksheets = [Worksheet("Results", columns, rows), _summary(counts, [*warnings, *messages])]
        if batch.features and len(rows) <= _MOST_ROWS_OF_FEATURES:
            worksheets.append(self._feature_sheet(rows))
        with self.folder.replacing(_FILES, cases, identities) as draft:
            for index, name in masks.items():
                write_bytes(draft / name, self.store.file(self.keys[index], MASK) or b"")
            for path, (key, name) in exports.items():
                write_bytes(draft / path, self.store.file(key, name) or b"")
            numbers = NumberColumns(batch.features, self._features()) if batch.features else None
            write_csv(draft / "results.csv", columns, rows, numbers=numbers)
            write_xlsx(draft / "results.xlsx", *worksheets)
            write_unmatched(draft, batch.sheet_rows)
            order = _ORDER.format(batch.ranked_by.replace("_", " "))
            worklist.write(draft / "worklist.html", listed, warnings, [*messages, order])
        findings = [
            f"{lead.text} ({n})" for lead, n in counts.items() if n and lead.tone == "finding"
        ]
        return BatchSummary(
            Counter(Status(row["status"]) for row in rows),
            self.folder.path,
            "\n".join([*messages, *warnings, *findings]),
            rows[0]["reasons"] if all("error_kind" in row for row in rows) else "",
        )

    def _keep_earlier_run(self, exports: Iterable[tuple[str, str]]) -> None:
        """Keep the table and the exports of an earlier run with other cases or another model."""
        out, table = self.folder.path, self.folder.path / _FILES[0]
        if not table.is_file():
            return
        if _model_of(table) not in ("", self.batch.cells.get("model")):
            difference = "another model"
        elif not self.folder.covers(_FILES[0]):
            difference = "other cases or paths"
        else:
            return
        run = digest_of(table)[:8]
        kept_table, kept_exports = f"results-{run}.csv", f"{EXPORTS_FOLDER}-{run}"
        copies = {_FILES[0]: kept_table}
        current = {sha256(self.store.file(*export) or b"").hexdigest() for export in exports}
        for name in self.folder.files_from(f"{EXPORTS_FOLDER}/"):
            if digest_of(out / name) not in current:
                copies[name] = name.replace(EXPORTS_FOLDER, kept_exports, 1)
        for name, copy in copies.items():
            if not (out / EARLIER_FOLDER / copy).exists():
                write_bytes(out / EARLIER_FOLDER / copy, (out / name).read_bytes())
        self.messages.append(
            f"The earlier run had {difference}, so its table was kept as "
            f"{EARLIER_FOLDER}/{kept_table}."
        )
        if len(copies) > 1:
            self.messages.append(f"Its exports are now in {EARLIER_FOLDER}/{kept_exports}.")

    def _name_masks(self) -> dict[int, str]:
        indices = [
            index
            for index, key in enumerate(self.keys)
            if "mask" not in self.added[index] and self.store.has_file(key, MASK)
        ]
        stems = [self.batch.mask_stem(self.batch.jobs[n], self.cases[n]) for n in indices]
        names = mask_names(self.folder, stems, self.batch.mask_suffix)
        for index, name in zip(indices, names, strict=True):
            self.added[index]["mask"] = name
        return dict(zip(indices, names, strict=True))

    def _name_exports(self, rows: Sequence[dict[str, Any]]) -> dict[str, tuple[str, str]]:
        """Give each case a folder in its row. Returns each file's key and name in the store."""
        exports: dict[str, tuple[str, str]] = {}
        uses = Counter[str]()
        for row, job, key, case in zip(rows, self.batch.jobs, self.keys, self.cases, strict=True):
            if names := row.get("exported"):
                stem = f"{short_stem(stem_of(job.reads[0]))}-{case[:6]}"
                uses[stem.casefold()] += 1
                if (number := uses[stem.casefold()]) > 1:
                    stem += f"-{number}"
                row["exports"] = f"{EXPORTS_FOLDER}/{stem}"
                exports |= {f"{row['exports']}/{name}": (key, name) for name in names}
        return exports

    def _row(self, index: int) -> dict[str, Any]:
        row, added = self.stored[index], self.added[index]
        notes = [*row.get("notes", []), *added["notes"]]
        if problem := row.get("not_exported"):
            notes.append(problem)
        # What a sheet says of a case fills in what its file does not.
        head = {name: cell for name, cell in self.batch.heads[index].items() if cell}
        cells = {**row.get("more", {}), **head, **{k: v for k, v in row.items() if v != ""}}
        cells |= {**self.batch.cells, **added}
        cells["picture"] = next(iter(row.get("pictures", {}).values()), None)
        return with_dates(cells | {"reasons": " ".join(row["reasons"]), "notes": " ".join(notes)})

    def _features(self) -> Iterator[str]:
        """Each case's features as CSV cells. Parsing them would take most of a batch's writing."""
        blank = "," * (len(self.batch.features) - 1)
        return ((self.store.file(key, FEATURES) or b"").decode() or blank for key in self.keys)

    def _feature_sheet(self, rows: Sequence[dict[str, Any]]) -> Worksheet:
        first, names = self.batch.columns[0], self.batch.features
        numbers = ([float(cell) for cell in line.split(",") if cell] for line in self._features())
        cells = (
            {first: row[first]} | dict(zip(names, values, strict=False))
            for row, values in zip(rows, numbers, strict=True)
        )
        return Worksheet("Features", [first, *names], cells)


def _model_of(table: Path) -> str:
    """The ID of the model with which a table of results was made, if any."""
    with table.open(encoding="utf-8", newline="") as file:
        return unescaped(next(csv.DictReader(file), {}).get("model", ""))


def _summary(counts: Mapping[Lead, int], messages: Sequence[str]) -> Worksheet:
    lines: list[dict[str, Any]] = [{"Summary": lead.text, "Cases": n} for lead, n in counts.items()]
    lines += [{"Summary": "All cases", "Cases": sum(counts.values())}, {}]
    ending = f"The worksheet Results has a row for each case. {xraycad.DISCLAIMER}"
    lines += [{"Summary": text} for text in (*messages, ending)]
    return Worksheet("Summary", ["Summary", "Cases"], lines, is_summary=True)


def urgency(status: str, score: float | None) -> tuple[int, float]:
    """The order of a worklist: failures, reviews, then the highest scores."""
    return _URGENCY[Status(status)], -(score or 0)
