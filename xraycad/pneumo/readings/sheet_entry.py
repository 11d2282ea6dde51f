"""Adding a radiograph to a study sheet, and finding what the sheet holds about it."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from xraycad.errors import InputError
from xraycad.imaging.formats.itk_files import nrrd_bytes
from xraycad.imaging.grid import Grid
from xraycad.imaging.picture import encoded
from xraycad.imaging.radiograph import Radiograph
from xraycad.output import YES_OR_NO, check_writable, write_bytes
from xraycad.pneumo.readings.grades import Grades, film_key
from xraycad.pneumo.readings.ilo import parse_reading
from xraycad.study.io.columns import normalised
from xraycad.study.io.rows import FINGERPRINT
from xraycad.study.io.sheet_editing import get_row, get_rows, put_row
from xraycad.study.io.sheet_paths import file_key
from xraycad.study.io.sheets import read_sheet


def add_radiograph(
    sheet: Path,
    stem: Path,
    radiograph: Radiograph,
    lungs: NDArray[np.uint8] | None,
    case: dict[str, Any],
    reading: Grades | str,
    fingerprint: str = "",
    **overrides: Any,
) -> None:
    """Add a radiograph and its reading to a sheet, and save its lung mask at `stem`.

    `case` holds the image's path, the patient and the reader. The overrides are `scanner`,
    `pixel_size_mm` and `inverted`. A size or polarity of None is cleared. What is not given stays.
    """
    if isinstance(reading, str) and parse_reading(reading) is None:
        raise InputError(f"'{reading}' is not an ILO code, a GBZ stage, yes or no.")
    check_writable(sheet)  # before the lungs that it names are replaced
    if not case["image"].exists():
        row_mm, column_mm = radiograph.pixel_size_mm or (1, 1)
        grid = Grid.aligned((1, *radiograph.pixels.shape), (column_mm, row_mm, 1))
        write_bytes(case["image"], nrrd_bytes(radiograph.pixels[None], grid))
    cells: dict[str, Any] = {"scanner": overrides.get("scanner") or radiograph.scanner or None}
    if "pixel_size_mm" in overrides:
        cells["pixel_size"] = overrides["pixel_size_mm"] or ""
    if "inverted" in overrides:
        cells["inverted"] = YES_OR_NO[overrides["inverted"]]
    if lungs is not None:
        cells["mask"] = stem.with_name(f"{stem.name}-lungs.png")
        write_bytes(cells["mask"], encoded(Image.fromarray(lungs)))
    if isinstance(reading, Grades):
        reading.save(sheet, **case, fingerprint=fingerprint, **cells)
    else:
        # An earlier large opacity would make the image positive, whatever this reading says.
        cells["large_opacity"] = ""
        film = film_key(case["image"], fingerprint)
        old = get_row(sheet, film | {"reader": case["reader"]}, ["overall"])
        if old and old["overall"]:  # it would contradict this reading
            cells["overall"] = ""
        put_row(sheet, case | {"reading": reading} | cells | film, key=[*film, "reader"])


def saved_case(sheet: Path, image: Path, fingerprint: str) -> dict[str, Any]:
    """The `patient`, `pixel_size_mm`, `inverted` and `mask` that the rows of an image give."""
    case: dict[str, Any] = {}
    columns = ["patient", "pixel_size", "inverted", "mask"]
    for row in get_rows(sheet, film_key(image, fingerprint), columns):
        for name, column, read in (
            ("patient", "patient", row.text),
            ("pixel_size_mm", "pixel_size", row.millimetres),
            ("inverted", "inverted", row.flag),
            ("mask", "mask", row.path),
        ):
            if row[column]:
                case.setdefault(name, read(column))
    return case


def first_unread(films: Iterable[tuple[Path, str]], sheet: Path, reader: str) -> int:
    """Among paths with their fingerprints, the first that a reader has not finished, or else 0."""
    done = set()
    if sheet.is_file():
        columns = ["reader", "reading", "overall", "quality", FINGERPRINT]
        for row in read_sheet(sheet, ["image"], optional=columns):
            is_finished = row["reading"] and (row["quality"] or not row["overall"])
            if is_finished and normalised(row["reader"]) == normalised(reader):
                with suppress(InputError):
                    done.add((file_key(row.path("image")), row[FINGERPRINT]))
    for index, (image, fingerprint) in enumerate(films):
        if done.isdisjoint((file_key(image), one) for one in ("", fingerprint)):
            return index
    return 0
