"""Radiographs to volume nodes and back."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from xraycad.errors import InputError
from xraycad.imaging.formats.discovery import Kind, kind_of
from xraycad.imaging.formats.picture_files import read_picture
from xraycad.imaging.grid import Grid
from xraycad.imaging.radiograph import Radiograph, has_colour, to_grey
from xraycad.imaging.radiograph_files import described_by_file, size_fields
from xraycad.scene.geometry import grid_of, ijk_to_ras
from xraycad.scene.nodes import Node, free_name, recall, remember, require, source_file

_REVIEW_REASONS_KEY = "doubts"  # part of the format of saved scenes


def radiograph_of(node: Node) -> Radiograph:
    """A node's pixels, described by the header of their file.

    Slicer's readers disagree on the pixel size and invent one for a JPEG, so the node's own spacing
    is used only if there is no file. The polarity is detected later, from the image.
    """
    require(node, "vtkMRMLScalarVolumeNode", "a radiograph")
    if grid_of(node).shape[0] > 1:
        raise InputError(
            f"{node.GetName()} has several slices. Load each radiograph as a single file."
        )
    stored = slicer.util.arrayFromVolume(node)[0]
    plain = Radiograph(to_grey(stored), in_colour=has_colour(stored))
    header = recall(node, "radiograph")
    # Scenes of release 0.1.0 lack the newer fields, which the file gives if it is still there.
    if (header is None or "station" not in header) and (path := source_file(node)):
        with suppress(InputError):
            kind = kind_of(path)
            if kind is Kind.DICOM or (kind is not Kind.VOLUME and header is None):
                described = described_by_file(plain.pixels, path)
                # Slicer ignores EXIF, so lungs drawn on the node would not fit a turned file.
                turned = kind is Kind.PICTURE and read_picture(path, decode=False).orientation > 1
                if header is None or header.get("uid") == described.uid:
                    _remember_header(node, described, None if turned else path)
    if header := recall(node, "radiograph"):
        fields: Any = {k: tuple(v) if isinstance(v, list) else v for k, v in header.items()}
        fields["review_reasons"] = fields.pop(_REVIEW_REASONS_KEY)
        if plain.in_colour:  # which a header does not show
            fields["in_colour"] = True
        return replace(plain, **fields)
    column_mm, row_mm, _ = node.GetSpacing()
    return replace(plain, **size_fields((row_mm, column_mm), "the volume's spacing"))


def first_of_stack(node: Node) -> Path | None:
    """The file that the user dropped, if Slicer stacked it with other numbered pictures."""
    storage = node.GetStorageNode()
    if storage is None or storage.GetNumberOfFileNames() < 2 or not (path := source_file(node)):
        return None
    with suppress(InputError):
        described_by_file(np.zeros((1, 1)), path)  # which refuses a slice of a CT series
        return path
    return None


def add_radiograph(radiograph: Radiograph, name: str, path: Path | None = None) -> Node:
    """Add a radiograph to the scene, with the geometry that Slicer's reader would give it."""
    row_mm, column_mm = radiograph.pixel_size_mm or (radiograph.pixel_aspect, 1)
    grid = Grid.aligned((1, *radiograph.pixels.shape), (column_mm, row_mm, 1))
    name = free_name(name)
    node = slicer.util.addVolumeFromArray(radiograph.pixels[None], ijk_to_ras(grid), name)
    _remember_header(node, radiograph, path)
    return node


def _remember_header(node: Node, radiograph: Radiograph, path: Path | None) -> None:
    """Store the header in the node, because the file of a saved scene does not keep it."""
    header = {name: value for name, value in vars(radiograph).items() if name != "pixels"}
    header[_REVIEW_REASONS_KEY] = header.pop("review_reasons")
    remember(node, "radiograph", header)
    remember(node, "file", path and str(path.absolute()))
