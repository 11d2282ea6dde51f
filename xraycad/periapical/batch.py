"""Measuring every lesion of a sheet."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from xraycad.errors import InputError, as_path
from xraycad.imaging.fingerprint import mask_fingerprint
from xraycad.imaging.picture import encoded
from xraycad.imaging.volume_files import mask_bytes, read_mask
from xraycad.output import EXPORTS_FOLDER, YES_OR_NO
from xraycad.periapical import exports
from xraycad.periapical.classifier.model import CLASSES, PeriapicalModel
from xraycad.periapical.features import FEATURES
from xraycad.periapical.lesion import NO_MODEL, Lesion
from xraycad.periapical.pictures import THUMBNAIL_PX, lesion_picture
from xraycad.periapical.pipeline import ModelSource
from xraycad.periapical.report import MEASURED
from xraycad.periapical.segmentation.probability_map import check_k
from xraycad.periapical.sheet import MARK_COLUMNS, LesionRow, lesion_rows
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Method, Status
from xraycad.study.batch.results import Batch, BatchSummary
from xraycad.study.batch.runner import Job, Workers
from xraycad.study.batch.stamps import text_digest
from xraycad.study.batch.store import MASK, THUMBNAIL, Outcome
from xraycad.study.export.content import DICOM, Formats, formats_for
from xraycad.study.io.case_names import HEADINGS, CarriedColumns, case_title, naming_cells
from xraycad.study.io.rows import Row
from xraycad.study.io.sheets import Sheet, column_notes
from xraycad.study.io.worklist import FAILED, REVIEW, Lead, Listed, Worklist
from xraycad.study.training.acquisition import Acquisition, check_scanner
from xraycad.study.training.model_file import DEMONSTRATION

MEASUREMENTS = {
    "volume_mm3": "Volume (mm³)",
    "volume_low_mm3": "90% range, from (mm³)",
    "volume_high_mm3": "90% range, to (mm³)",
    "expected_dice": "Expected Dice",
    "diameter_mm": "Largest diameter (mm)",
    "buccolingual_mm": "Buccolingual extent (mm)",
    "mesiodistal_mm": "Mesiodistal extent (mm)",
    "diagonal_mm": "Diagonal extent (mm)",
    "periapical_index": "Periapical index",
    "thinnest_plate_mm": "Thinnest cortical plate (mm)",
    "perforation": "Perforation",
    "expansion": "Expansion",
}
OF_THE_FILE = ("patient_id", "study_date", "accession", "scanner", "voxel_size_mm")
_NAMING = ("scan", "patient", "tooth", "visit")
_COLUMNS = (
    *("row", *_NAMING, "status", "reasons", *MEASUREMENTS, "sensitivity_mm3"),
    *("diagnosis", "probability", "score", "model", "demonstration", "method", "k", "notes"),
    *("duplicate_of", "mask", *OF_THE_FILE, *FEATURES),
)
_PREDICTED = {label: Lead(f"Predicted {label}", "finding") for label in CLASSES[::-1]}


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
    export: Formats = (),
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
        export: the formats in which each lesion is written into the folder `exports` of `out`, as
            in `export`. The formats that are there already are brought up to date too.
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
    formats = formats_for(out, f"{EXPORTS_FOLDER}/", export, exports.FILES)
    check_scanner(scanner)
    model = None if model is None else PeriapicalModel.load(model)
    rows = lesion_rows(sheet)
    options: Any = {"method": Method(method or Method.DEFAULT), "k": k, "sensitivity": sensitivity}
    cells = model.cells if model else {}
    carried = CarriedColumns(rows, (*_COLUMNS, "exports"), (*_NAMING, *MARK_COLUMNS, "accession"))
    warnings = [DEMONSTRATION] if model and model.demonstration else []
    batch = Batch(
        work=partial(_measure_row, masks=masks, formats=formats, model=model, **options),
        settings=[cells, options, masks, formats],
        jobs=[job_for(row, scanner) for row in rows],
        heads=[{"case": f"row {row.number}"} | head_of(row) | carried.of(row) for row in rows],
        cells=cells,
        columns=[*_COLUMNS, *(["exports"] if formats else []), *carried.names],
        worklist=_worklist(carried.names, has_model=bool(model)),
        listed=_listed,
        audit=lambda _: (warnings, []),
        messages=[model.describe() if model else NO_MODEL, *column_notes(rows, carried.columns)],
        sheet_rows=rows,
        mask_stem=lambda job, case: f"{job.reads[0].name.split('.')[0]}-{case[:6]}",
        mask_suffix=".seg.nrrd",
        mask_content=lambda path: mask_fingerprint(read_mask(path)),
        with_mask=lambda job, mask: replace(job.arguments[0], mask=mask, segment="").job,
        sheet=sheet.path,
    )
    return batch.run(out, workers or Workers(), progress)


def head_of(row: Row) -> dict[str, Any]:
    """The cells with which a sheet names a case."""
    head: dict[str, Any] = {"row": row.number} | {
        name: row[name] for name in (*_NAMING, "accession")
    }
    with suppress(InputError):
        head["study_date"] = row.date()
    return head


def job_for(row: Row, scanner: str = "") -> Job:
    """The job of a row. If the row cannot be used, its argument is the reason."""
    try:
        return replace(LesionRow.of(row), scanner=row["scanner"] or scanner).job
    except InputError as error:
        return Job((str(error),), ())


def cells_of(lesion: Lesion) -> dict[str, Any]:
    """A lesion's cells in a table. Each distance gets a column, under `more`."""
    cells = lesion.summary()
    del cells["clicks"]
    cells |= cells.pop("features")
    for name in ("perforation", "expansion"):
        cells[name] = YES_OR_NO[cells[name]]
    cells["more"] = {f"distance_mm_{name}": mm for name, mm in cells.pop("distances_mm").items()}
    if found := lesion.diagnosis:
        cells |= {"diagnosis": found.label, "probability": found.probability, "score": found.score}
    return cells


def _measure_row(
    row: LesionRow | str, *, masks: bool, formats: tuple[str, ...], **options: Any
) -> Outcome:
    if isinstance(row, str):
        return Outcome.failure(row)
    lesion, files = row.lesion(**options), {}
    cells = _identified(lesion) | cells_of(lesion)
    if masks:
        files[MASK] = mask_bytes(lesion.mask_to_save, reference=lesion.scan.whole_grid)
        cells["mask_content"] = mask_fingerprint(lesion.mask)
    outcome = Outcome(cells, files, {"planes": encoded(lesion_picture(lesion), "JPEG")})
    name = exports.name_for(row.tooth)
    try:
        return outcome.with_exports(exports.export_files(lesion, formats, name))
    except InputError as error:
        others = tuple(name for name in formats if name != DICOM)
        return outcome.with_exports(exports.export_files(lesion, others, name), str(error))


def outcome_of(lesion: Lesion, cells: dict[str, Any]) -> Outcome:
    """What training and validation store for a lesion: `cells`, its identity and a thumbnail."""
    thumbnail = encoded(lesion_picture(lesion, THUMBNAIL_PX), "JPEG")
    return Outcome(_identified(lesion) | cells, {THUMBNAIL: thumbnail})


def _identified(lesion: Lesion) -> dict[str, Any]:
    """The fingerprint covers only the scan and the marks, so k and the method do not change it."""
    scan, case_identity = lesion.scan, lesion.case_identity
    marks = lesion.seeds.to_markups() if lesion.seeds else mask_fingerprint(lesion.mask)
    return {
        "status": lesion.status,
        "reasons": lesion.reasons,
        "fingerprint": text_digest([case_identity.image, marks]),
        "identity": vars(case_identity),
        "acquisition": vars(Acquisition.of(scan, scan.grid.spacing_mm)),
    } | naming_cells(scan)


def _worklist(carried: Sequence[str], *, has_model: bool) -> Worklist:
    headings = {"row": "Row", **HEADINGS, "visit": "Visit", "scan": "Scan", **MEASUREMENTS}
    headings |= {"probability": "Probability of a cyst", "model": "Model"}
    return Worklist(
        leads=[*(_PREDICTED.values() if has_model else [MEASURED]), REVIEW, FAILED],
        headings=headings | {name: name for name in carried},
        shown=[
            "row",
            "patient",
            "tooth",
            "study_date",
            "volume_mm3",
            "periapical_index",
            "probability",
        ],
        filters=["scanner", "voxel_size_mm", "periapical_index", "perforation", *carried],
    )


def _listed(number: int, row: Mapping[str, Any]) -> Listed:
    lead = _PREDICTED.get(row.get("diagnosis", ""), MEASURED)
    lead = {Status.REVIEW: REVIEW, Status.FAILED: FAILED}.get(row["status"], lead)
    if picture := row["picture"]:
        large = [(picture, "The orange line is the segmentation.")]
        return Listed(number, case_title(row), lead, row, picture, large)
    return Listed(number, case_title(row), lead, row)
