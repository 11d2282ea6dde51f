"""The report page and the result files of a lesion or a follow-up."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from xraycad.imaging.fingerprint import CaseIdentity, scan_fingerprint
from xraycad.imaging.picture import encoded
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import mask_bytes
from xraycad.output import to_json, write_bytes, write_text
from xraycad.periapical.exports import FILE_NAMES
from xraycad.periapical.followup.volume_change import FollowUp
from xraycad.periapical.lesion import Lesion
from xraycad.periapical.pictures import lesion_picture, visits_picture
from xraycad.status import Status
from xraycad.study.io.case_names import case_facts, case_title, naming_cells
from xraycad.study.io.pages import Table, write_page
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.worklist import REVIEW, Lead

MASK_FILE = "lesion.seg.nrrd"
MEASURED = Lead("Lesion measured")
_FOLLOW_UP_MASKS = ["earlier.seg.nrrd", "earlier-registered.seg.nrrd", "later.seg.nrrd"]


def write_report(
    path: Path, result: Lesion | FollowUp, case: Mapping[str, str] | None = None
) -> None:
    """Write a printable HTML page about a lesion or a follow-up.

    Args:
        path: the file to write.
        result: the result of `segment`, `measure` or `follow_up`.
        case: what names the case besides its file's header: `patient`, `tooth` or `file`.

    Raises:
        OutputError: if the file cannot be written.
    """
    lesion = result if isinstance(result, Lesion) else result.earlier
    cells = naming_cells(lesion.scan) | {name: text for name, text in (case or {}).items() if text}
    content = _of_lesion(result, cells) if isinstance(result, Lesion) else _of_visits(result, cells)
    if result.status is Status.REVIEW:
        content["lead"] = REVIEW
    content |= {"title": case_title(cells), "status": result.status, "reasons": result.reasons}
    write_page(path, "case.html", **content)


def _of_lesion(lesion: Lesion, cells: Mapping[str, str]) -> dict[str, Any]:
    how = "user"
    if lesion.probability_map:
        how = f"{lesion.probability_map.method} method at k = {lesion.k:g}"
    found = lesion.diagnosis
    return {
        "kind": "Periapical lesion",
        "lead": Lead(f"Predicted: {found.name}", "finding") if found else MEASURED,
        "picture": encoded(lesion_picture(lesion), "JPEG"),
        "tables": [
            Table("Measurements", [], lesion.facts()),
            Table("Case", [], case_facts(cells)),
            Table("Grey values", [], list(lesion.features.items())),
        ],
        "notes": [f"The lesion was segmented by the {how}.", *lesion.notes, lesion.model_summary],
    }


def _of_visits(result: FollowUp, cells: Mapping[str, str]) -> dict[str, Any]:
    shown, caption = visits_picture(result)
    later = {**result.later_case, "file": cells.get("later_file", "")}
    tables = [
        Table("Measurements", [], result.facts()),
        Table("Earlier scan", [], case_facts(cells)),
        Table("Later scan", [], case_facts(later)),
    ]
    return {
        "kind": "Periapical follow-up",
        "lead": Lead(f"Finding: {result.finding}", "finding"),
        "picture": encoded(shown, "JPEG"),
        "tables": tables,
        "notes": [caption, *result.notes],
    }


def save(
    result: Lesion | FollowUp,
    out: Path,
    scans: Sequence[Volume],
    case: Mapping[str, str] | None = None,
    exports: Mapping[str, bytes] | None = None,
    reads: Iterable[Path] = (),
) -> None:
    """Write the masks, report.html and result.json.

    Args:
        result: the result of `segment`, `measure` or `follow_up`.
        out: the folder to write in.
        scans: the whole scan of a lesion, or the two scans of a follow-up with the earlier first.
        case: see `write_report`.
        exports: further files of the result, by their names.
        reads: the mask files that the result was made from.

    Raises:
        OutputError: if the files cannot be written, or would overwrite the user's work.
    """
    if isinstance(result, Lesion):
        lesion, masks = result, {MASK_FILE: (result.mask_to_save, scans[0])}
    else:
        lesion = result.earlier
        masks = {"earlier.seg.nrrd": (lesion.mask_to_save, scans[0])}
        if result.later:
            masks["later.seg.nrrd"] = result.later.mask_to_save, scans[1]
        if result.scan:
            masks["earlier-registered.seg.nrrd"] = result.earlier_mask, scans[1]
    images = " ".join(scan_fingerprint(scan, lesion.scan) for scan in scans)
    grid = lesion.mask.grid
    if scans[0].resized_by is not None:  # it is the same lesion with a corrected voxel size
        grid = grid.moved(np.linalg.inv(scans[0].resized_by))
    folder = ResultFolder(
        out, [CaseIdentity.of_lesion(images, Mask(lesion.mask.voxels, grid))], reads
    )
    # An edited mask that stayed in the folder would be mistaken for a part of this result.
    names = [MASK_FILE] if isinstance(result, Lesion) else _FOLLOW_UP_MASKS
    names = [*names, *folder.present(FILE_NAMES)]
    with folder.replacing(["result.json", "report.html", *names]) as draft:
        for name, (mask, scan) in masks.items():
            segment = name.split(".")[0].capitalize()
            write_bytes(draft / name, mask_bytes(mask, segment, scan.grid))
        for name, content in (exports or {}).items():
            write_bytes(draft / name, content)
        write_report(draft / "report.html", result, case)
        write_text(draft / "result.json", to_json(result.summary() | dict(case or {})))
