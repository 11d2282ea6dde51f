"""Measuring every lesion of a sheet."""

from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from xraycad.errors import InputError, as_path
from xraycad.imaging.fingerprint import mask_fingerprint
from xraycad.imaging.picture import encoded
from xraycad.imaging.volume_files import mask_bytes, read_mask
from xraycad.periapical.classifier.model import PeriapicalModel
from xraycad.periapical.features import FEATURES
from xraycad.periapical.lesion import NO_MODEL, Lesion
from xraycad.periapical.pipeline import ModelSource
from xraycad.periapical.report import THUMBNAIL_PX, lesion_picture
from xraycad.periapical.segmentation.probability_map import check_k
from xraycad.periapical.sheet import LesionRow, lesion_rows
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Method
from xraycad.study.batch.results import Batch, BatchSummary
from xraycad.study.batch.runner import Job, Workers
from xraycad.study.batch.stamps import text_digest
from xraycad.study.batch.store import MASK, THUMBNAIL, Outcome
from xraycad.study.io.sheets import Row, Sheet, column_notes
from xraycad.study.training.acquisition import Acquisition, check_scanner

_CARRIED = ("scan", "patient", "tooth", "visit")
_COLUMNS = (
    *("row", *_CARRIED, "status", "reasons", "volume_mm3", "sensitivity_mm3", "diameter_mm"),
    *("volume_low_mm3", "volume_high_mm3", "expected_dice"),
    *("periapical_index", "diagnosis", "probability", "score", "model", "demonstration"),
    *("method", "k", "notes", "duplicate_of", "mask", "scanner", *FEATURES),
)


def measure_sheet(
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    *,
    method: str | None = None,
    k: float = 1.0,
    model: ModelSource = None,
    scanner: str = "",
    sensitivity: bool = False,
    masks: bool = False,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> BatchSummary:
    """Segment and measure the lesion in each row of a sheet.

    If a row cannot be used, it is marked `failed` and the batch continues. If the batch is
    interrupted, call the function again to resume it.

    Args:
        sheet: a .csv or .xlsx sheet with the column `scan`, and clicks or a mask in each row.
        out: the folder for results.csv, results.xlsx and worklist.html.
        method: "default" or "paper".
        k: the threshold on the likelihood ratio. A larger k gives a smaller segmentation.
        model: a `PeriapicalModel`, the path of its file, or "demo".
        scanner: the name of the device, for the rows that do not give one.
        sensitivity: whether to measure how much other clicks would change each volume.
        masks: whether to write each segmentation into the folder `masks` of `out`.
        workers: where the work runs. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The number of rows with each status, and the folder of the results.

    Raises:
        InputError: if the sheet, the model or an option cannot be used.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    sheet, out = Sheet.of(sheet), as_path(out, "`out`")
    if sheet.path.resolve() in (out.resolve() / "results.csv", out.resolve() / "results.xlsx"):
        raise InputError(f"The results would replace {sheet.path}. Choose another folder.")
    check_k(k)
    check_scanner(scanner)
    model = None if model is None else PeriapicalModel.load(model)
    rows = lesion_rows(sheet)
    options: Any = {"method": Method(method or Method.DEFAULT), "k": k, "sensitivity": sensitivity}
    cells = model.cells if model else {}
    batch = Batch(
        work=partial(_measure_row, masks=masks, model=model, **options),
        settings=[cells, options, masks],
        jobs=[_job(row, scanner) for row in rows],
        heads=[
            {"case": f"row {r.number}", "row": r.number} | {c: r[c] for c in _CARRIED} for r in rows
        ],
        cells=cells,
        columns=_COLUMNS,
        shown=["row", "scan", "volume_mm3", *(["diagnosis", "probability"] if model else [])],
        messages=[model.describe() if model else NO_MODEL, *column_notes(rows)],
        mask_stem=lambda job, case: f"{job.reads[0].name.split('.')[0]}-{case[:6]}",
        mask_suffix=".seg.nrrd",
        mask_content=lambda path: mask_fingerprint(read_mask(path)),
        with_mask=lambda job, mask: replace(job.arguments[0], mask=mask, segment="").job,
        sheet=sheet.path,
    )
    return batch.run(out, workers or Workers(), progress)


def _job(row: Row, scanner: str) -> Job:
    try:
        return replace(LesionRow.of(row), scanner=row["scanner"] or scanner).job
    except InputError as error:
        return Job((str(error),), ())


def _measure_row(row: LesionRow | str, *, masks: bool, **options: Any) -> Outcome:
    if isinstance(row, str):
        return Outcome.failure(row)
    lesion = row.lesion(**options)
    cells = lesion.summary()
    del cells["clicks"]
    if found := lesion.diagnosis:
        cells |= {"diagnosis": found.label, "probability": found.probability, "score": found.score}
    outcome = outcome_of(lesion, cells)
    if masks:
        mask = mask_bytes(lesion.mask, reference=lesion.scan.whole_grid)
        return Outcome(
            outcome.row | {"mask_content": mask_fingerprint(lesion.mask)},
            {**outcome.files, MASK: mask},
        )
    return outcome


def outcome_of(lesion: Lesion, cells: dict[str, Any]) -> Outcome:
    """The cells and the thumbnail that every batch stores for a lesion, plus `cells`.

    The fingerprint covers only the scan and the user's marks, so it does not change with k or the
    method.
    """
    scan, case_identity = lesion.scan, lesion.case_identity
    marks = lesion.seeds.to_markups() if lesion.seeds else mask_fingerprint(lesion.mask)
    row: dict[str, Any] = {"status": lesion.status, "reasons": lesion.reasons}
    row |= {"scanner": scan.scanner, "fingerprint": text_digest([case_identity.image, marks])}
    row |= {
        "identity": vars(case_identity),
        "acquisition": vars(Acquisition.of(scan, scan.grid.spacing_mm)),
    }
    thumbnail = encoded(lesion_picture(lesion, THUMBNAIL_PX), "JPEG")
    return Outcome(row | cells, {THUMBNAIL: thumbnail})
