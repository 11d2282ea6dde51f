"""A lesion for a PACS, a planning system or a printer."""

import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from xraycad.errors import InputError, as_path, expect
from xraycad.imaging.seal import seal_of
from xraycad.imaging.volume import Volume
from xraycad.periapical.lesion import Lesion
from xraycad.periapical.pictures import LESION_COLOUR
from xraycad.study.export.content import (
    DICOM,
    MM,
    MM3,
    NO_UNITS,
    Concept,
    Findings,
    Formats,
    Statement,
    formats_for,
    parse_formats,
)
from xraycad.study.export.source import check_references
from xraycad.study.io.result_folder import ResultFolder

FILES = {
    DICOM: ("lesion.seg.dcm", "lesion.sr.dcm"),
    "stl": ("lesion.stl",),
    "nifti": ("lesion.nii.gz",),
}
FORMATS = tuple(FILES)
FILE_NAMES = tuple(name for names in FILES.values() for name in names)
WITHOUT_DICOM = tuple(name for name in FORMATS if name != DICOM)
NOT_DICOM = (
    "A DICOM export must refer to its source series, but this scan was not read from DICOM files. "
    "Use the scan's DICOM folder, or export only stl and nifti."
)
_RESIZED = (
    "The voxel size was corrected by the user. The measurements use the corrected size, and the "
    "segmentation lies on the source's own pixels."
)
_JAW = Concept("661005", "Jaw region", "SCT")
_ANSWERS = {True: Concept("373066001", "Yes", "SCT"), False: Concept("373067005", "No", "SCT")}
# By their names in `Lesion.summary`.
_QUANTITIES = {
    "volume_mm3": (Concept("118565006", "Volume", "SCT"), MM3),
    "volume_low_mm3": (Concept("volume-low", "Lower end of the 90% range of the volume"), MM3),
    "volume_high_mm3": (Concept("volume-high", "Upper end of the 90% range of the volume"), MM3),
    "expected_dice": (Concept("expected-dice", "Expected Dice coefficient"), NO_UNITS),
    "diameter_mm": (Concept("103339001", "Long axis", "SCT"), MM),
    "buccolingual_mm": (Concept("buccolingual", "Buccolingual extent"), MM),
    "mesiodistal_mm": (Concept("mesiodistal", "Mesiodistal extent"), MM),
    "diagonal_mm": (Concept("diagonal", "Diagonal extent"), MM),
    "periapical_index": (Concept("periapical-index", "CBCT periapical index"), NO_UNITS),
    "thinnest_plate_mm": (Concept("thinnest-plate", "Thinnest cortical plate"), MM),
}


def export(
    lesion: Lesion,
    out: str | PathLike[str],
    formats: Formats | None = None,
    *,
    name: str = "Lesion",
) -> list[Path]:
    """Write a lesion in formats that other systems read.

    Args:
        lesion: the result of `segment` or `measure`.
        out: the folder to write in. Each lesion needs a folder of its own. If it has been exported
            there before, the formats of that export are brought up to date too.
        formats: any of "dicom" (lesion.seg.dcm and lesion.sr.dcm), "stl" (lesion.stl) and "nifti"
            (lesion.nii.gz), as a list or separated by commas. By default all are written, except
            "dicom" if the scan did not come from DICOM files.
        name: the name of the segment in the DICOM files.

    Returns:
        The files that were written.

    Raises:
        InputError: if a format is unknown, or if it is "dicom" and the scan is not a DICOM series.
        OutputError: if the files cannot be written, or would overwrite the user's work.
    """
    expect(lesion, Lesion, "The first argument must be a Lesion")
    expect(name, str, "The name must be a string")
    if formats is None:
        formats = FORMATS if lesion.scan.dicom else WITHOUT_DICOM
    if not (chosen := parse_formats(formats, FORMATS)):
        raise InputError(f"Choose at least one of these formats: {', '.join(FORMATS)}.")
    # The command's results count as other input, because this call cannot bring them up to date.
    identity = replace(lesion.case_identity, image=f"exports of {lesion.case_identity.image}")
    folder = ResultFolder(as_path(out, "`out`"), [identity])
    folder.check(folder.present(["result.json", *FILE_NAMES]))
    chosen = formats_for(folder.path, "lesion", chosen, FILES)
    return folder.write_exports(export_files(lesion, chosen, name), "exports")


def name_for(tooth: str, name: str = "Lesion") -> str:
    """The name by which a PACS tells a patient's lesions apart."""
    return f"{name}, tooth {tooth}" if tooth else name


def _label(words: str) -> str:
    """A text as one DICOM value of up to 64 characters. Its end often names the side."""
    words = re.sub(r"[\s\\]+", " ", words).strip() or "Lesion"
    return words if len(words) <= 64 else f"{words[:40]}...{words[-21:]}"


def check_source(scan: Volume, formats: tuple[str, ...]) -> None:
    """Refuse a scan from which these formats cannot be made."""
    if DICOM in formats:
        if scan.dicom is None:
            raise InputError(NOT_DICOM)
        check_references(scan.dicom.header, scan.dicom.instances)


def export_files(lesion: Lesion, formats: tuple[str, ...], name: str) -> dict[str, bytes]:
    """The content of each file, by its name."""
    check_source(lesion.scan, formats)
    writers: dict[str, Callable[[Lesion], list[bytes]]] = {
        DICOM: partial(_dicom, name=_label(name)),
        "stl": _stl,
        "nifti": _nifti,
    }
    files: dict[str, bytes] = {}
    for one in formats:
        files |= zip(FILES[one], writers[one](lesion), strict=True)
    return files


def _statement(lesion: Lesion, *more_notes: str) -> Statement:
    found = lesion.diagnosis
    model = found.model if found else None
    outcome = f"predicted {found.label}" if found else "measured"
    return Statement.of("lesion", outcome, lesion, model, *more_notes)


def _stl(lesion: Lesion) -> list[bytes]:
    from xraycad.imaging.formats.stl import stl_bytes

    return [stl_bytes(lesion.mask, f"{_statement(lesion).line} SPACE=LPS")]  # as Slicer reads it


def _nifti(lesion: Lesion) -> list[bytes]:
    from xraycad.imaging.formats.nifti import label_bytes

    mask, grid = lesion.mask_to_save, lesion.scan.whole_grid
    corner = grid.corner_of(mask.grid).tolist()
    return [label_bytes(mask.voxels, corner, grid, _statement(lesion).line, seal_of(mask))]


def _dicom(lesion: Lesion, name: str) -> list[bytes]:
    # highdicom takes half a second to load.
    from xraycad.study.export.segmentation import segmentation
    from xraycad.study.export.source import file_bytes
    from xraycad.study.export.structured_report import lesion_report

    scan, algorithm = lesion.scan, None
    assert scan.dicom
    is_resized = not np.allclose(scan.grid.spacing_mm, scan.dicom.grid.spacing_mm, rtol=1e-3)
    statement = _statement(lesion, _RESIZED) if is_resized else _statement(lesion)
    if lesion.probability_map:
        method = lesion.probability_map.method
        algorithm = Concept(f"walker-{method}", f"Random walker, {method} method")
    corner = scan.whole_grid.corner_of(lesion.mask.grid).tolist()
    made = segmentation(
        lesion.mask_to_save,
        corner,
        scan.dicom,
        statement,
        name=name,
        algorithm=algorithm,
        colour=LESION_COLOUR,
    )
    report = lesion_report(
        scan.dicom.header, scan.dicom.instances, made, statement, _findings(lesion, name)
    )
    return [file_bytes(one, scan.dicom.header) for one in (made, report)]


def _findings(lesion: Lesion, name: str) -> Findings:
    """Under review, the raw score is left out too, because a reader would take it for a class."""
    cells, found = lesion.summary(), lesion.diagnosis
    numbers = [(quantity, cells[key], unit) for key, (quantity, unit) in _QUANTITIES.items()]
    for n, (other, distance_mm) in enumerate(lesion.distances_mm.items(), 1):
        numbers.append((Concept(f"distance-{n}", _label(f"Distance to {other}")), distance_mm, MM))
    classes = {
        Concept("perforation", "Perforation of the cortex"): _ANSWERS.get(cells["perforation"]),
        Concept("expansion", "Expansion of the cortex"): _ANSWERS.get(cells["expansion"]),
    }
    if found and found.label:
        probability = Concept("cyst-probability", "Probability of a cyst")
        numbers.append((probability, found.probability, NO_UNITS))
        classes[Concept("predicted-class", "Predicted class")] = Concept(found.label, found.name)
    return Findings(name, (_JAW, None), numbers, classes)
