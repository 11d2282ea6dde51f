"""Adding a radiograph to a study sheet."""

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
from xraycad.output import check_writable, write_bytes
from xraycad.pneumo.readings.gbz import Grades
from xraycad.pneumo.readings.ilo import parse_reading
from xraycad.study.io.sheet_editing import put_row


def add_radiograph(
    sheet: Path,
    stem: Path,
    radiograph: Radiograph,
    lungs: NDArray[np.uint8] | None,
    case: dict[str, Any],
    reading: Grades | str,
    **overrides: Any,
) -> None:
    """Add a radiograph and its reading to a sheet, and save its lung mask at `stem`.

    `case` holds the image's path, the patient and the reader. The overrides are `pixel_size_mm` and
    `inverted`. One that is None is cleared, and one that is not given stays as it is.
    """
    if isinstance(reading, str) and parse_reading(reading) is None:
        raise InputError(f"'{reading}' is not an ILO code, a GBZ stage, yes or no.")
    check_writable(sheet)  # before the lungs that it names are replaced
    if not case["image"].exists():
        row_mm, column_mm = radiograph.pixel_size_mm or (1, 1)
        grid = Grid.aligned((1, *radiograph.pixels.shape), (column_mm, row_mm, 1))
        write_bytes(case["image"], nrrd_bytes(radiograph.pixels[None], grid))
    cells: dict[str, Any] = {"scanner": radiograph.scanner or None}
    if "pixel_size_mm" in overrides:
        cells["pixel_size"] = overrides["pixel_size_mm"] or ""
    if "inverted" in overrides:
        cells["inverted"] = {True: "yes", False: "no", None: ""}[overrides["inverted"]]
    if lungs is not None:
        cells["mask"] = stem.with_name(f"{stem.name}-lungs.png")
        write_bytes(cells["mask"], encoded(Image.fromarray(lungs)))
    if isinstance(reading, Grades):
        reading.save(sheet, **case, **cells)
    else:
        # An earlier large opacity would make the image positive, whatever this reading says.
        cells["large_opacity"] = ""
        put_row(sheet, case | {"reading": reading} | cells, key=("image", "reader"))
