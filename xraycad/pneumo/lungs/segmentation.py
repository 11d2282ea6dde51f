"""Lung segmentation on an upright overview. The patient's right lung is 1, and the left is 2."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, special

from xraycad.imaging.grid import bounding_box
from xraycad.imaging.resize import resized
from xraycad.networks.runner import LUNG_NETWORK, load_weights
from xraycad.pneumo.lungs import networks
from xraycad.pneumo.lungs.zones import LEFT_LUNG, RIGHT_LUNG

Lungs = NDArray[np.uint8]

_SURE_LOGIT = 1.5  # an uncertain edge is left out, because it is not lung texture
_USUAL_FILL = 0.72  # of the frame's side, by the lungs that the network was trained on


@dataclass(frozen=True, eq=False)
class Survey:
    """What a lung network sees in an overview.

    Attributes:
        lungs: the two lungs.
        expected_dice: the Dice that the network itself expects for them.
        mass_logits: the log-odds of a large opacity, on every second row and column.
        mirrored: the log-odds that the heart lies on the patient's right.
    """

    lungs: Lungs
    expected_dice: float
    mass_logits: NDArray[np.float32]
    mirrored: float


def survey(overview: NDArray[np.float32], network: str = LUNG_NETWORK) -> Survey:
    """Apply a lung network twice.

    The second pass runs on the mirrored image, cropped to what the first pass found. It corrects
    for wide margins, and it shows where the segmentation is uncertain.
    """
    first, is_mirrored = _logits(overview, network)
    cells = first.shape[1]
    found = np.asarray((first[:2] > 0).any(axis=0))
    found = _largest(first[0] > 0) | _largest(first[1] > 0) if found.any() else ~found
    margins = [round((p.stop - p.start) * (1 / _USUAL_FILL - 1) / 2) for p in bounding_box(found)]
    box = [
        slice(max(part.start - margin, 0), min(part.stop + margin, cells))
        for part, margin in zip(bounding_box(found), margins, strict=True)
    ]
    scale = len(overview) // cells
    window = tuple(slice(part.start * scale, part.stop * scale) for part in box)
    second, is_not_mirrored = _logits(overview[window][:, ::-1], network)
    second[:2] = second[[1, 0]]
    passes = np.array([[resized(m[*box], second.shape[1:]) for m in first], second[..., ::-1]])
    lungs = np.zeros(overview.shape, np.uint8)
    expected_dice = _draw_lungs(passes[:, :2], lungs[window])
    mass_logits = np.full(lungs[::2, ::2].shape, -10, np.float32)
    part = mass_logits[tuple(slice(side.start // 2, side.stop // 2) for side in window)]
    for logits in passes.mean(axis=0)[2:]:
        part[:] = resized(logits, part.shape)
    return Survey(lungs, expected_dice, mass_logits, (is_mirrored - is_not_mirrored) / 2)


def _logits(image: NDArray[np.float32], network: str) -> tuple[NDArray[np.float32], float]:
    ranks = networks.network_input(image, networks.LUNG_SIDE_PX)
    return networks.lung_logits(ranks, load_weights(network))


def _draw_lungs(passes: NDArray[np.float32], lungs: Lungs) -> float:
    """Draw each lung as one piece without holes, and return the expected Dice."""
    probabilities = special.expit(passes).mean(axis=0)
    logits = passes.mean(axis=0) - _SURE_LOGIT
    overlap = total = 0.0
    for side, lung, probability in zip((RIGHT_LUNG, LEFT_LUNG), logits, probabilities, strict=True):
        whole = ndimage.binary_fill_holes(_largest(lung > 0))
        corrected = np.where(whole == (lung > 0), lung, -lung)
        lungs[resized(corrected, lungs.shape) > 0] = side
        overlap += 2 * probability[whole].sum()
        total += probability.sum() + whole.sum()
    return float(overlap / max(total, 1))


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
