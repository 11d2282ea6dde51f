"""Listing what a folder holds, from the headers alone. No patient is named."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from xraycad.errors import InputError
from xraycad.imaging.formats.dicom_series import Series, find_series
from xraycad.imaging.formats.dicom_stack import stack
from xraycad.imaging.formats.discovery import Kind, files_in, is_image, kind_of
from xraycad.imaging.formats.itk_files import ItkFile
from xraycad.imaging.radiograph_files import described_by_file
from xraycad.imaging.volume import Volume
from xraycad.imaging.volume_files import read_volume


def inventory(path: Path) -> Iterator[str]:
    """A line for each scan, for each kind of radiograph, and for each file that is unusable."""
    every = list(files_in([path]))
    files = [file for file in every if is_image(file)]
    found, _ = find_series(every)
    stacked: set[Path] = set()
    for number, series in enumerate(found, 1):
        if series.is_volume:
            stacked.update(frame.path for frame in series.frames)
            yield _series_line(number, series, path)
    shapes = {frame.path: series for series in found for frame in series.frames}
    radiographs: Counter[str] = Counter()
    for file in (file for file in files if file not in stacked):
        name = file.name if file == path else file.relative_to(path)
        try:
            if kind_of(file) is Kind.VOLUME and min(ItkFile(file).grid.shape) > 1:
                yield f"Scan {name}: {_volume_text(read_volume(file))}"
            elif file in shapes and shapes[file].modality in ("CT", "MR"):
                radiographs[f"{shapes[file].modality} scout or single slice"] += 1
            else:
                radiographs[_radiograph_text(file, shapes.get(file))] += 1
        except InputError as error:
            yield f"Problem with {name}: {error}"
    for text, count in radiographs.most_common():
        yield f"{count} x {text}"
    yield f"There are {len(files)} image files and {len(every) - len(files)} other files."


def _series_line(number: int, series: Series, root: Path) -> str:
    folder = series.frames[0].path.parent
    where = f" in {folder.relative_to(root)}" if root in folder.parents else ""
    head = " ".join(filter(None, [series.modality, series.date]))
    try:
        text = _volume_text(stack(series))
    except InputError as error:
        text = f"{series.shape[1]} x {series.shape[0]} pixels. Problem: {error}"
    return f"Series {number}{where}: {head}, {len(series.frames)} slices, {text}"


def _volume_text(volume: Volume) -> str:
    size = " x ".join(map(str, volume.grid.shape[::-1]))
    spacing = " x ".join(f"{mm:.4g}" for mm in volume.grid.spacing_mm[::-1])
    middle = ",".join(f"{mm:.1f}" for mm in volume.grid.corners_lps().mean(axis=0))
    scanner = volume.scanner or "scanner unknown"
    remarks = volume.notes + volume.review_reasons
    return " ".join([f"{size} voxels of {spacing} mm, centred at {middle}, {scanner}.", *remarks])


def _radiograph_text(file: Path, series: Series | None) -> str:
    told = described_by_file(np.zeros((1, 1)), file)
    size = f"{series.shape[1]} x {series.shape[0]} pixels" if series else "a picture file"
    pixel = f"{max(told.pixel_size_mm):.3g} mm" if told.pixel_size_mm else "unknown"
    parts = "radiograph", size, f"pixel size {pixel}", told.view, told.scanner
    return " ".join([", ".join(filter(None, parts)) + ".", *told.notes, *told.review_reasons])
