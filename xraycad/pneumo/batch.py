"""Screening files and folders."""

import hashlib
import re
from collections.abc import Hashable, Iterable
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from xraycad.errors import InputError, as_path, reading
from xraycad.imaging.catalogue import radiographs_among, stem_of
from xraycad.imaging.fingerprint import fingerprint
from xraycad.imaging.formats.discovery import files_in, is_image
from xraycad.imaging.picture import encoded
from xraycad.imaging.radiograph import Radiograph, check_pixel_size
from xraycad.imaging.radiograph_files import read_lung_mask, read_radiograph
from xraycad.output import EXPORTS_FOLDER
from xraycad.pneumo import exports
from xraycad.pneumo.classifier.model import PneumoModel
from xraycad.pneumo.drift import audit
from xraycad.pneumo.features.texture import feature_names
from xraycad.pneumo.listing import listed, worklist_layout
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.pictures import film_picture, picture, thumbnail
from xraycad.pneumo.pipeline import NO_MODEL, Screening, acquisition_of, check_options, screen
from xraycad.progress import Progress, ignore_progress
from xraycad.status import Method
from xraycad.study.batch.masks import MASKS_FOLDER
from xraycad.study.batch.results import Batch, BatchSummary, urgency
from xraycad.study.batch.runner import Job, Workers
from xraycad.study.batch.store import FEATURES, MASK, THUMBNAIL, Outcome
from xraycad.study.export.content import Formats, formats_for
from xraycad.study.io.case_names import CarriedColumns
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.rows import Row
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import Sheet, column_notes, read_sheet
from xraycad.study.training.acquisition import Acquisition

_COLUMNS = (
    *("file", "status", "reasons", "score", "finding", "threshold", "model", "demonstration"),
    *("patient", "patient_id", "study_date", "accession"),
    *("method", "notes", "duplicate_of", "mask", "pixel_size_mm", "scanner", "device"),
    *(f"score_{zone}" for zone in ZONES),
    *("estimated_profusion", "opacity_index"),
    *(f"opacity_index_{zone}" for zone in ZONES),
    *("path", "picture", "fingerprint"),
)
_ZONES_PX = 300
_SEEN = "The model was trained or validated on this image, so its score may look too good."


def screen_files(
    paths: str | PathLike[str] | Iterable[str | PathLike[str]],
    out: str | PathLike[str],
    *,
    model: PneumoModel | str | PathLike[str] | None = None,
    method: str | None = None,
    pixel_size_mm: float | None = None,
    inverted: bool | None = None,
    lungs: str | PathLike[str] | None = None,
    scanner: str = "",
    masks: bool = False,
    export: Formats = (),
    sheet: Sheet | str | PathLike[str] | None = None,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> BatchSummary:
    """Screen many radiographs, and write a table of results and a worklist.

    If a file cannot be read, its row is marked `failed` and the batch continues. If the batch is
    interrupted, call the function again to resume it.

    Args:
        paths: an image file or a folder, or a list of them. Subfolders are searched too.
        out: the folder for results.csv, results.xlsx and worklist.html.
        model: a `PneumoModel`, the path of its file, or "demo". Without one there are no scores.
        method: see `screen`.
        pixel_size_mm: the pixel size. It overrides the value in the image files.
        inverted: see `screen`.
        lungs: a folder of your own lung masks, each with the name of its image. For a single image,
            it can be the mask file.
        scanner: see `screen`.
        masks: whether to write each image's zones into the folder `masks` of `out`.
        export: with "dicom", each image's report and picture are written into the folder `exports`
            of `out`, as in `export`. Earlier exports there are always brought up to date.
        sheet: a sheet whose columns are copied into the results. Each row names an image by
            `image`, by `accession`, or by `patient` and `date`.
        workers: where the work runs. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The number of images with each status, and the folder of the results.

    Raises:
        InputError: if there is no image, or if the model, the masks or an option cannot be used.
        OutputError: if the results cannot be written, or would overwrite the user's work.
    """
    out, lungs = as_path(out, "`out`"), None if lungs is None else as_path(lungs, "`lungs`")
    model = None if model is None else PneumoModel.load(model)
    method = Method(method or (model.method if model else Method.DEFAULT))
    check_options(inverted, scanner)
    formats = formats_for(out, f"{EXPORTS_FOLDER}/", export, exports.FILES)
    if pixel_size_mm is not None:
        check_pixel_size(pixel_size_mm)
    if masks and lungs and lungs.resolve().is_relative_to(out.resolve() / MASKS_FOLDER):
        raise InputError(
            "--masks would replace the masks that you gave with --lungs. Choose another --out."
        )
    if isinstance(paths, str) or not isinstance(paths, Iterable):
        paths = [paths]
    files = _images([as_path(path, "Each image or folder") for path in paths], out, lungs)
    masks_of = user_masks(files, lungs) if lungs else {}
    owners = _owners_of_masks(lungs) if lungs and lungs.is_dir() else {}
    jobs = []
    for file in files:
        mask = masks_of.get(file)
        jobs.append(_job(file.absolute(), mask, owners.get(mask, "") if mask else ""))
    messages = [model.describe() if model else NO_MODEL]
    if lungs and len(masks_of) < len(files):
        messages.append(
            f"{len(files) - len(masks_of)} of {len(files)} images have no mask in {lungs}, so "
            "their lungs were found automatically."
        )
    options: Any = {"method": method, "pixel_size_mm": pixel_size_mm, "inverted": inverted}
    options["scanner"] = scanner
    cells = (model.cells | {"threshold": model.threshold} if model else {}) | {"method": method}
    rows = [] if sheet is None else _sheet_rows(Sheet.of(sheet), files)
    carried = CarriedColumns(
        rows, (*_COLUMNS, "exports"), ("image", "patient", "accession", "date")
    )
    messages += column_notes(rows, carried.columns)
    batch = Batch(
        work=partial(_screen_file, model=model, masks=masks, export=bool(formats), **options),
        settings=[cells, options, masks, formats],
        jobs=jobs,
        heads=_heads(files, rows, carried),
        cells=cells,
        columns=[*_COLUMNS, *(["exports"] if formats else []), *carried.names],
        features=feature_names(energies_only=method is Method.PAPER),
        worklist=worklist_layout(carried.names, has_model=bool(model)),
        listed=listed,
        audit=partial(audit, model),
        sheet_rows=rows,
        ranked_by="score" if model else "opacity_index",
        messages=messages,
        mask_stem=lambda job, _: stem_of(job.reads[0]),
        mask_suffix=".png",
        mask_content=lambda path: _zones_fingerprint(read_lung_mask(path)),
        with_mask=lambda job, mask: None if job.reads[1:] else _job(job.reads[0], mask),
    )
    return batch.run(out, workers or Workers(), progress)


def _sheet_rows(sheet: Sheet, files: list[Path]) -> list[Row]:
    entries = list(radiographs_among([file.absolute() for file in files]))
    return sheet.rows("image", among=entries)


def _heads(files: list[Path], rows: list[Row], carried: CarriedColumns) -> list[dict[str, Any]]:
    """Each file's names, with the cells of its rows. Where its rows differ, each value is kept."""
    rows_of: dict[Hashable, list[Row]] = {}
    for row in rows:
        with suppress(InputError):
            rows_of.setdefault(file_key(row.path("image")), []).append(row)
    heads = []
    for file in files:
        typed: dict[str, dict[str, None]] = {}
        for row in rows_of.get(file_key(file), []) if rows else []:
            cells = {name: row[name] for name in ("patient", "accession")} | carried.of(row)
            with suppress(InputError):
                cells["study_date"] = row.date().isoformat()
            for name in filter(cells.get, cells):
                typed.setdefault(name, {})[cells[name]] = None
        head = {"file": str(file), "path": str(file.absolute())}
        heads.append(head | {name: "; ".join(values) for name, values in typed.items()})
    return heads


def _job(image: Path, mask: Path | None, mask_owner: str = "") -> Job:
    return Job((image, mask, mask_owner), (image, mask) if mask else (image,))


def worklist(out: str | PathLike[str]) -> list[Path]:
    """List the radiographs of a finished batch in the order in which to read them.

    Args:
        out: the folder that `screen_files` wrote.

    Returns:
        The paths of the images, with the most urgent one first.

    Raises:
        InputError: if the folder has no readable results.csv.
    """
    return list(ranked_fingerprints(as_path(out, "`out`")))


def ranked_fingerprints(out: Path) -> dict[Path, str]:
    """The paths of `worklist`, each with the fingerprint of its image."""
    rows = read_sheet(
        out / "results.csv",
        ["file", "status"],
        optional=["model", "score", "opacity_index", "path", "fingerprint"],
        only_known=True,
    )
    column = "score" if any(row["model"] for row in rows) else "opacity_index"
    rows.sort(key=lambda row: urgency(row["status"], float(row[column] or 0)))
    return {Path(row["path"] or row["file"]): row["fingerprint"] for row in rows}


def _images(paths: list[Path], out: Path, lungs: Path | None) -> list[Path]:
    """Every file that was named, and the image files in the folders that were named."""
    named, skip = set(paths), [out / MASKS_FOLDER, *filter(None, [lungs])]
    files = dict.fromkeys(f for f in files_in(paths, skip) if f in named or is_image(f))
    if not files:
        raise InputError(
            f"There is no DICOM, PNG, JPEG or TIFF image in {', '.join(map(str, paths))}."
        )
    return list(files)


def user_masks(files: list[Path], lungs: Path) -> dict[Path, Path]:
    """Pair masks with images by name, so that a corrected `masks` folder can be reused."""
    with reading(lungs):
        is_folder = lungs.is_dir()
    if not is_folder:
        if len(files) > 1:
            raise InputError(
                "For several images, --lungs must be a folder in which each mask has the name of "
                "its image."
            )
        return {files[0]: next(files_in([lungs])).absolute()}
    images: dict[str, list[Path]] = {}
    for file in files:
        images.setdefault(stem_of(file).casefold(), []).append(file)
    masks: dict[str, list[Path]] = {}
    strays = []
    for mask in filter(is_image, files_in([lungs])):
        stem = stem_of(mask).casefold()
        if stem not in images:
            stem = re.sub(r"-\d+$", "", stem)  # the number of a name that was taken
        if stem in images:
            masks.setdefault(stem, []).append(mask.absolute())
        else:
            strays.append(mask)
    if strays and len(masks) < len(images):
        raise InputError(
            f"No image has the same name as the mask {strays[0].name}, and some images have no "
            f"mask. Rename that mask, or move it out of {lungs}."
        )
    if not masks:
        raise InputError(f"There is no mask in {lungs}.")
    for stem, found in masks.items():
        if len(images[stem]) > 1 or len(found) > 1 or stem_of(found[0]).casefold() != stem:
            raise InputError(
                f"Several images or masks are named {stem_of(images[stem][0])}, so they cannot be "
                "paired. Screen each of these images alone, and give its mask file with --lungs."
            )
    return {images[stem][0]: found[0] for stem, found in masks.items()}


def _owners_of_masks(lungs: Path) -> dict[Path, str]:
    """In a batch's own masks folder, the fingerprint of each mask's image."""
    batch = ResultFolder(lungs.absolute().parent, [])
    return {batch.path / name: file.case for name, file in batch.cases.items()}


def _screen_file(
    path: Path,
    lungs: Path | None = None,
    mask_owner: str = "",
    *,
    masks: bool,
    export: bool = False,
    **options: Any,
) -> Outcome:
    radiograph = read_radiograph(path, pixel_size_mm=options.pop("pixel_size_mm", None))
    if lungs and mask_owner and mask_owner != fingerprint(radiograph.pixels):
        raise InputError(f"The mask {lungs.name} was made for another image, not for {path.name}.")
    found = screen(radiograph, lungs=lungs, **options)
    scores = {f"score_{zone}": score for zone, score in found.zone_scores.items()}
    cells = {"score": found.score, "finding": found.finding} | scores
    cells |= {f"opacity_index_{zone}": index for zone, index in found.zone_indices.items()}
    cells |= {
        "opacity_index": found.opacity_index,
        "estimated_profusion": found.estimated_profusion,
    }
    row: dict[str, Any] = _identified(radiograph, found, options["scanner"]) | cells
    row["is_seen"] = bool(found.model and found.model.has_seen(row["fingerprint"]))
    if row["is_seen"]:
        row["notes"] = (*found.notes, _SEEN)
    files, pictures, film = {}, {}, None
    if found.features:
        names = feature_names(energies_only=options.get("method") is Method.PAPER)
        files[FEATURES] = ",".join(f"{found.features[name]:.7g}" for name in names).encode()
    if found.chest and (zones_picture := picture(found, _ZONES_PX)):
        film = film_picture(radiograph, found.chest)
        pictures["film"] = encoded(film, "JPEG")
        pictures["zones"] = encoded(zones_picture, "JPEG")
    if masks and (zones := found.zone_image) is not None:
        row["mask_content"] = _zones_fingerprint(zones)
        files[MASK] = encoded(Image.fromarray(zones))
    outcome = Outcome(row, files, pictures)
    if not export:
        return outcome
    try:
        return outcome.with_exports(exports.export_files(found, radiograph, path, "chest", film))
    except InputError as error:
        return outcome.with_exports({}, str(error))


def _zones_fingerprint(zones: NDArray[np.uint8]) -> str:
    """A fingerprint of the lung area alone, because an editor may recolour the zones."""
    return hashlib.sha256(np.packbits(zones > 0).tobytes()).hexdigest()[:24]


def outcome_of(radiograph: Radiograph, found: Screening, cells: dict[str, Any]) -> Outcome:
    """What training and validation store for an image: `cells`, its identity and a thumbnail."""
    return Outcome(_identified(radiograph, found) | cells, {THUMBNAIL: thumbnail(found) or b""})


def _identified(radiograph: Radiograph, found: Screening, scanner: str = "") -> dict[str, Any]:
    row: dict[str, Any] = {"status": found.status, "reasons": found.reasons, "notes": found.notes}
    row |= {**found.case, "fingerprint": found.fingerprint}
    row["passed_check"] = found.passed_check
    row["device"] = Acquisition.of(radiograph, (), scanner).device
    if found.chest:
        row["pixel_size_mm"] = max(found.chest.pixel_size_mm)
        row["acquisition"] = vars(acquisition_of(radiograph, found.chest, scanner))
        row["identity"] = {"image": row["fingerprint"]}
    return row
