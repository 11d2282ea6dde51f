"""Scans to volume nodes and back."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import slicer

from xraycad.errors import InputError, reading
from xraycad.imaging.formats import dicom
from xraycad.imaging.formats.dicom_series import Frame
from xraycad.imaging.formats.discovery import VOLUME_SUFFIXES, Kind, kind_of
from xraycad.imaging.formats.itk_files import ItkFile
from xraycad.imaging.formats.nifti import TWO_VOXEL_SIZES
from xraycad.imaging.volume import Volume, slice_spacing_reasons
from xraycad.imaging.volume_files import PROVENANCE_FIELDS, provenance_in, read_volume
from xraycad.scene.geometry import grid_of, ijk_to_ras
from xraycad.scene.identity import identity_of
from xraycad.scene.nodes import Node, free_name, recall, remember, require, source_file

_LEAST_EQUAL_SHARE = 0.8
_CHECK_VOXEL_SIZE = (
    "The file states two voxel sizes. Check the size in the Volumes module. Then, under "
    "Advanced, tick 'The voxel size has been checked'."
)


def volume_of(node: Node, *, spacing_checked: bool = False) -> Volume:
    """A node's scan. It shares the voxels and keeps them alive, so a thread may read them.

    Slicer uses 1 mm if a file states no spacing. `spacing_checked` confirms the node's spacing.
    """
    require(node, "vtkMRMLScalarVolumeNode", "a scan")
    grid = grid_of(node)
    _remember_header(node)
    scanner, states_size = recall(node, "scan")
    provenance = recall(node, "provenance", {"scanner": scanner})
    notes, reasons, size_reasons = recall(node, "remarks", [(), (), ()])
    volume = Volume(
        slicer.util.arrayFromVolume(node),
        grid,
        notes=tuple(notes),
        review_reasons=(*reasons, *(() if spacing_checked else size_reasons)),
        patient_id=identity_of(node)["patient"],
        accession=identity_of(node)["accession"],
        **provenance,
    )
    if spacing_checked or states_size:
        return volume
    if states_size is False and np.isclose(node.GetSpacing(), 1).any():
        raise InputError(
            f"The file of {node.GetName()} states no voxel size. Enter it in the Volumes module."
        )
    if recall(node, "is_misread"):
        raise InputError(
            f"Slicer did not place the slices of {node.GetName()} where their files say. Load the "
            "series with Open, at the top of the panel."
        )
    file_mm = recall(node, "pixel_mm")
    if file_mm and not np.isclose(node.GetSpacing()[0], file_mm, rtol=0.01):
        raise InputError(
            f"The file of {node.GetName()} states pixels of {file_mm:.4g} mm, but Slicer read "
            "another size. Enter the voxel size in the Volumes module."
        )
    if recall(node, "two_sizes"):
        return replace(volume, review_reasons=(_CHECK_VOXEL_SIZE,))
    return replace(volume, review_reasons=slice_spacing_reasons(grid))


def _remember_header(node: Node) -> None:
    """Keep what the file says on the node, since a saved scene has a file of its own.

    "scan" holds the scanner, and whether a voxel size is stated (None if that is unknown).
    Scenes of release 0.1.0 have only that; their DICOM source gives the rest if it still exists.
    """
    if recall(node, "provenance") is not None:
        return
    found: dict[str, Any] = {"scan": ["", None], "provenance": {}}
    if path := source_file(node):
        with suppress(InputError), reading(path):
            found = _read_header(path)
            found["is_misread"] = bool(found["dicom"]) and _is_misread(node, path)
    found["scan"] = recall(node, "scan", found["scan"])
    found["provenance"]["scanner"] = found["scan"][0]
    for key, value in found.items():
        remember(node, key, value)


def _is_misread(node: Node, path: Path) -> bool:
    """Add Data may stack DICOM slices by their names, which gives them another spacing too."""
    storage = node.GetStorageNode()
    if storage is None or storage.GetNumberOfFileNames() < 2:
        return False
    return not np.isclose(node.GetSpacing()[2], read_volume(path).grid.spacing_mm[0], rtol=0.05)


def _read_header(path: Path) -> dict[str, Any]:
    """The pixel size is kept only where Slicer misreads it: with a comma, or in another unit."""
    kind, provenance, has_size, pixel_mm = kind_of(path), {}, False, None
    two_sizes, address = False, None
    if kind is Kind.DICOM:
        header, address = dicom.read_header(path), (str(path), "")
        provenance = dicom.device_of(header) | {"date": dicom.date_of(header)}
        fields = dicom.frame_fields(header)
        size_mm = dicom.numbers(fields, "PixelSpacing", 2)
        has_size = size_mm is not None and min(size_mm) > 0
        if size_mm and has_size and "," in dicom.text(fields, "PixelSpacing"):
            pixel_mm = size_mm[1]
    elif kind is Kind.VOLUME:
        file = ItkFile(path)
        provenance, has_size = provenance_in(file.fields), file.states_voxel_size()
        two_sizes = TWO_VOXEL_SIZES in file.review_reasons
        if not file.is_in_mm:
            pixel_mm = file.grid.spacing_mm[2]
    scan = [provenance.get("scanner", ""), None if has_size else False]
    sizes = {"pixel_mm": pixel_mm, "two_sizes": two_sizes}
    return {"scan": scan, "provenance": provenance, "dicom": address} | sizes


def add_volume(volume: Volume, name: str) -> Node:
    """Add a scan to the scene, with what its reader said about it."""
    name = free_name(name)
    node = slicer.util.addVolumeFromArray(volume.voxels, ijk_to_ras(volume.grid), name)
    remember(node, "scan", [volume.scanner, True])
    remember(node, "provenance", {name: getattr(volume, name) for name in PROVENANCE_FIELDS})
    about_size = (TWO_VOXEL_SIZES, *slice_spacing_reasons(volume.grid))
    reasons = [reason for reason in volume.review_reasons if reason not in about_size]
    size_reasons = [reason for reason in volume.review_reasons if reason in about_size]
    remember(node, "remarks", [volume.notes, reasons, size_reasons])
    return node


def in_memory(volume: Volume) -> Volume:
    """Read all voxels of a scan. This is the slow part of loading, and it touches no node."""
    return replace(volume, source=volume.voxels)


def add_from_file(volume: Volume, path: Path) -> Node:
    """Add a scan that XRayCAD has read. A DICOM slice gives it the name of its folder."""
    is_slice = path.is_file() and kind_of(path) is Kind.DICOM
    name = path.absolute().parent.name if is_slice else path.name
    for suffix in VOLUME_SUFFIXES:
        name = name.removesuffix(suffix)
    node = add_volume(volume, name)
    identity = {"patient": volume.patient_id, "date": volume.date, "accession": volume.accession}
    remember(node, "identity", identity)
    if volume.dicom:
        remember(node, "dicom", _address(volume.dicom.slices))
    return node


def _address(slices: Sequence[Frame]) -> tuple[str, str]:
    """The path and the series with which `read_volume` opens these slices again."""
    folders = {frame.path.absolute().parent for frame in slices}
    if len(folders) == 1:
        return str(slices[0].path.absolute()), ""
    return os.path.commonpath(folders), slices[0].instance.series_uid


def dicom_address(node: Node) -> tuple[str, str] | None:
    """Where the DICOM files of a scan were when it was loaded. See `with_dicom_source`."""
    _remember_header(node)
    if address := recall(node, "dicom"):
        return address[0], address[1]
    path = source_file(node)  # in a scene of release 0.1.0, or if the DICOM database has moved
    return (str(path), "") if path and kind_of(path) is Kind.DICOM else None


def with_dicom_source(part: Volume, address: tuple[str, str]) -> Volume:
    """Give a part of a node's scan its DICOM files. This touches no node.

    The node may have been moved since it was loaded, but it must still hold the files' voxels.
    """
    if not Path(address[0]).exists():
        raise InputError(
            f"The DICOM files of this scan are no longer at {address[0]}. Move them back, or open "
            "the series again."
        )
    source = read_volume(
        address[0], series=address[1] or None, voxel_size_mm=part.grid.spacing_mm[::-1]
    )
    is_same = source.grid.shape == part.whole_grid.shape and source.patient_id == part.patient_id
    if not (is_same and _has_voxels_of(source, part)):
        raise InputError(
            "The scan in Slicer differs from its DICOM files, so a DICOM export could not refer to "
            "them. Load the series with Open, at the top of the panel."
        )
    return replace(part, dicom=source.dicom)


def _has_voxels_of(source: Volume, part: Volume) -> bool:
    """Compare three slices. Slicer keeps bright padding, which XRayCAD's reader makes dark."""
    corner, (slices, *plane) = part.whole_grid.corner_of(part.grid), part.grid.shape
    for k in (slices // 4, slices // 2, 3 * slices // 4):
        first = np.add(corner, (k, 0, 0))
        stored = source.source[tuple(map(slice, first, np.add(first, (1, *plane))))]
        if np.isclose(stored, part.voxels[k], atol=1).mean() < _LEAST_EQUAL_SHARE:
            return False
    return True
