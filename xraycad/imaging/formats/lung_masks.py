"""A user's lung mask, from a picture or a label volume, as labels on its radiograph."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from xraycad.errors import InputError
from xraycad.imaging.formats.dicom import frame_count
from xraycad.imaging.formats.dicom_segments import drawn_on, segment_frames, segment_names
from xraycad.imaging.formats.itk_files import ItkFile
from xraycad.imaging.formats.segmentations import read_segments, reference_grid
from xraycad.imaging.grid import Grid
from xraycad.imaging.origin import Origin
from xraycad.imaging.radiograph import Radiograph, check_radiograph_size

_MOST_LABELS = 8
_NOT_LUNG = re.compile(
    r"(?i)heart|cardi|clavic|\bribs?\b|scapula|spine|trachea|mediastin|diaphragm|background"
)


def labels_in_picture(pixels: NDArray[Any], name: str) -> NDArray[np.uint8]:
    """A label for each colour. The background is the commonest colour along the edges.

    A mask with many values, as a JPEG has, is cut halfway between the background and the lungs.
    """
    channels = np.atleast_3d(pixels)
    if channels.shape[2] in (2, 4):  # a transparent pixel can have any colour
        channels = np.where(channels[..., -1:] > 0, channels, 0)
    edges = np.concatenate([channels[0], channels[-1], channels[:, 0], channels[:, -1]])
    colours, counts = np.unique(edges, axis=0, return_counts=True)
    contrast = np.zeros(pixels.shape[:2], np.float32)
    for n, background in enumerate(colours[counts.argmax()].astype(np.float32)):
        contrast += np.abs(channels[..., n] - background) * (1 + n / 8)  # red differs from green
    sample = contrast[::2, ::2]
    levels = np.unique(sample)
    if levels.size <= _MOST_LABELS:
        return np.searchsorted(levels[levels > 0], contrast, side="right").astype(np.uint8)
    if np.sort(np.histogram(sample, 64)[0])[-_MOST_LABELS:].sum() < 0.7 * sample.size:
        raise InputError(
            f"{name} is not a lung mask, because it has as many grey levels as an image."
        )
    weakest_label = np.percentile(sample[sample > levels[-1] / 8], 25)
    return (contrast > weakest_label / 2).astype(np.uint8)


def labels_in_volume(path: Path, radiograph: Radiograph | None) -> NDArray[np.uint8]:
    """Read the segments of every layer onto the radiograph, except those of other organs."""
    file = ItkFile(path)
    reference = reference_grid(file.fields)
    if min((reference or file.grid).shape) > 1:
        raise InputError(f"{path.name} is the mask of a scan, not of a radiograph.")
    segments, layers, grid = read_segments(file)
    if len(segments) > _MOST_LABELS and not segments[0].id:  # probabilities, or smoothed edges
        labels = (layers[..., 0] > layers.max() / 2).astype(np.uint8)
    else:
        labels = np.zeros(grid.shape, np.uint8)
        lungs = [segment for segment in segments if not _NOT_LUNG.search(segment.name)]
        for label, segment in enumerate(lungs[:255], 1):
            labels[segment.voxels_in(layers)] = label
    own = file.grid.flat()
    target = reference.flat() if reference else _image_grid(own, radiograph, path.name)
    if min(file.grid.shape) == 1:  # the distance between the two planes does not matter
        shift = np.eye(4)
        shift[:3, 3] = -own.to_kji(target.to_lps([0, 0, 0]))[0] * own.kji_to_lps[:3, 0]
        target = target.moved(shift)
    return np.asarray(grid.resample(labels, target)[0])


def labels_in_segmentation(
    path: Path, header: Dataset, radiograph: Radiograph | None
) -> NDArray[np.uint8]:
    """Read the segments of a DICOM segmentation, except those of other organs."""
    check_radiograph_size(header.Rows, header.Columns)
    names = segment_names(header)
    if frame_count(header, path) > len(names):
        raise InputError(f"{path.name} is the mask of a scan, not of a radiograph.")
    if radiograph:
        image_uids = frozenset([radiograph.uid]) - {""}
        drawn_on(header).check_fits(Origin(radiograph.patient_id, image_uids=image_uids))
    labels = np.zeros((header.Rows, header.Columns), np.uint8)
    lungs = [number for number, name in names.items() if not _NOT_LUNG.search(name)][:255]
    for _, number, pixels in segment_frames(path, header, lungs):
        labels[pixels] = 1 + lungs.index(number)
    return labels


def _image_grid(mask: Grid, radiograph: Radiograph | None, name: str) -> Grid:
    """The radiograph's grid in the space of a mask that states no reference geometry."""
    if radiograph is None:
        return mask
    shape = (1, *radiograph.pixels.shape)
    if radiograph.kji_to_lps:
        image = Grid(shape, np.reshape(radiograph.kji_to_lps, (4, 4)))
    else:  # programs put a picture at the origin, and disagree on its pixel size
        image = Grid.aligned(shape, mask.spacing_mm[::-1])
    if np.abs(mask.to_kji(image.to_lps([0, 0, 0]))[1:]).max() < 1:
        return mask  # a mask of the whole image, at any resolution
    corners = image.to_kji(mask.corners_lps())[:, 1:]
    if corners.min() > -2 and (corners < np.add(shape[1:], 1)).all():
        return image
    if mask.shape == shape:
        return mask
    raise InputError(f"The lung mask {name} lies outside the radiograph.")
