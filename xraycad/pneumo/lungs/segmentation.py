"""Lung segmentation on an upright overview. The patient's right lung is 1, and the left is 2."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from xraycad.imaging.grid import Box, bounding_box
from xraycad.imaging.resize import resized
from xraycad.pneumo.lungs import networks
from xraycad.pneumo.lungs.zones import LEFT_LUNG, RIGHT_LUNG

Lungs = NDArray[np.uint8]

_SURE_LOGIT = 1.5  # an uncertain edge is left out, because it is not lung texture
_USUAL_FILL = 0.72  # of the frame's side, by the lungs that the network was trained on


def network_lungs(overview: NDArray[np.float32]) -> tuple[Lungs, float]:
    """The lungs, and the Dice that the network itself expects for them.

    A second pass runs on the mirrored image, cropped to what the first pass found. It corrects for
    wide margins, and it shows where the segmentation is uncertain.
    """
    first = _logits(overview)
    cells = first.shape[1]
    found = np.asarray((first > 0).any(axis=0))
    found = _largest(first[0] > 0) | _largest(first[1] > 0) if found.any() else ~found
    box = usual_frame(found)
    scale = len(overview) // cells
    window = tuple(slice(part.start * scale, part.stop * scale) for part in box)
    second = _logits(overview[window][:, ::-1])[::-1, :, ::-1]
    passes = np.array([[resized(lung[*box], second.shape[1:]) for lung in first], second])
    probabilities = special.expit(passes).mean(axis=0)
    logits = passes.mean(axis=0) - _SURE_LOGIT
    lungs = np.zeros(overview.shape, np.uint8)
    overlap = total = 0.0
    for side, lung, probability in zip((RIGHT_LUNG, LEFT_LUNG), logits, probabilities, strict=True):
        whole = ndimage.binary_fill_holes(_largest(lung > 0))
        corrected = np.where(whole == (lung > 0), lung, -lung)
        lungs[window][resized(corrected, lungs[window].shape) > 0] = side
        overlap, total = (
            overlap + 2 * probability[whole].sum(),
            total + probability.sum() + whole.sum(),
        )
    return lungs, float(overlap / max(total, 1))


def usual_frame(lungs: NDArray[np.bool_]) -> Box:
    """The box that frames the lungs as in most of the networks' training images."""
    frame = []
    for part, size in zip(bounding_box(lungs), lungs.shape, strict=True):
        margin = round((part.stop - part.start) * (1 / _USUAL_FILL - 1) / 2)
        frame.append(slice(max(part.start - margin, 0), min(part.stop + margin, size)))
    return tuple(frame)


def _logits(image: NDArray[np.float32]) -> NDArray[np.float32]:
    return networks.lung_logits(networks.network_input(image, networks.LUNG_SIDE_PX))


def otsu_lungs(overview: NDArray[np.float32]) -> Lungs:
    """The paper's lung segmentation: Otsu's threshold and morphological reconstruction.

    Dark margins would join the lungs, so they are first reconstructed from the image's border and
    removed. The dark regions that the body encloses remain.
    """
    import SimpleITK as sitk  # a quarter of a second that the default method never needs

    side_px = len(overview) // 2
    grey = ndimage.gaussian_filter(networks.network_input(overview, side_px), 1.5)
    filled = sitk.GetArrayFromImage(sitk.GrayscaleFillhole(sitk.GetImageFromArray(grey)))
    chest = grey[side_px // 8 : -side_px // 4, side_px // 8 : -side_px // 8]
    otsu = sitk.OtsuThresholdImageFilter()
    otsu.Execute(sitk.GetImageFromArray(chest))
    dark = (grey < otsu.GetThreshold()) & (filled > grey)
    dark = ndimage.binary_opening(dark, iterations=3)
    lungs = np.zeros(overview.shape, np.uint8)
    for side, lung in zip((RIGHT_LUNG, LEFT_LUNG), _halves(dark), strict=True):
        closed = ndimage.binary_fill_holes(ndimage.binary_closing(_largest(lung), iterations=5))
        lungs[resized(closed, overview.shape) > 0.5] = side
    return lungs


def tell_lungs_apart(mask: NDArray[np.uint8]) -> Lungs:
    """Label the right and the left lung of any upright mask, by their position.

    A mask with several labels is split between them, and one with a single label between its
    pieces. Lungs drawn as one piece are cut where the mask is thinnest.
    """
    pieces, count = ndimage.label(mask > 0) if np.unique(mask).size < 3 else (mask, mask.max())
    lungs = np.zeros(mask.shape, np.uint8)
    right, left = _halves(mask > 0)
    for piece in range(1, int(count) + 1):
        pixels = pieces == piece
        share = (pixels & left).sum() / max(1, pixels.sum())
        if share > 0.8:
            lungs[pixels] = LEFT_LUNG
        elif share < 0.2:
            lungs[pixels] = RIGHT_LUNG
        else:
            lungs[pixels & right], lungs[pixels & left] = RIGHT_LUNG, LEFT_LUNG
    return lungs


def _halves(mask: NDArray[np.bool_]) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Cut at the emptiest column of the image's middle half."""
    columns = np.arange(mask.shape[1])
    off_centre = np.abs(columns - np.average(columns, weights=mask.sum(axis=0) + 1e-9))
    load = mask.sum(axis=0) + 1e-3 * off_centre
    cut = np.where(off_centre < mask.shape[1] / 6, load, np.inf).argmin()
    return mask & (columns < cut), mask & (columns >= cut)


def _largest(mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    pieces, count = ndimage.label(mask)
    return np.asarray(pieces == 1 + np.bincount(pieces.ravel())[1:].argmax()) if count else mask
