"""The picture, the report page and the result files of a lesion or a follow-up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from xraycad.imaging.fingerprint import CaseIdentity, scan_fingerprint
from xraycad.imaging.grid import Grid
from xraycad.imaging.picture import Colour, draw_outline, draw_text, encoded, grey_picture
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import mask_bytes
from xraycad.output import to_json, write_bytes, write_text
from xraycad.periapical.followup.volume_change import FollowUp
from xraycad.periapical.lesion import Lesion
from xraycad.study.io.pages import Table, write_page
from xraycad.study.io.result_folder import ResultFolder

LESION_COLOUR, EARLIER_COLOUR = (242, 140, 51), (80, 190, 255)
MASK_FILE = "lesion.seg.nrrd"
_FOLLOW_UP_MASKS = ["earlier.seg.nrrd", "earlier-registered.seg.nrrd", "later.seg.nrrd"]
THUMBNAIL_PX = 88
# The LPS directions down and across each picture, as radiologists look at them.
_PLANES = {
    "axial": ((0, 1, 0), (1, 0, 0)),
    "coronal": ((0, 0, -1), (1, 0, 0)),
    "sagittal": ((0, 0, -1), (0, 1, 0)),
}


def picture(scan: Volume, masks: Sequence[tuple[Mask, Colour]], side_px: int = 320) -> Image.Image:
    """Three orthogonal planes through the middle of the last mask, with each mask's contour."""
    last = masks[-1][0]
    centre = last.grid.to_lps(np.argwhere(last.voxels).mean(axis=0))
    side_mm = 1.5 * max(np.ptp(mask.grid.corners_lps(), axis=0).max() for mask, _ in masks)
    side_mm = min(side_mm, np.ptp(scan.grid.corners_lps(), axis=0).max())
    planes = []
    for directions in _PLANES.values():
        down, across = np.array(directions) * side_mm / side_px
        corner = centre - (down + across) * (side_px - 1) / 2
        planes.append(
            Grid.from_axes((1, side_px, side_px), [np.cross(*directions), down, across], corner)
        )
    grey = np.nan_to_num(scan.voxels.astype(np.float32))
    darkest = grey.min()
    views = [scan.grid.resample(grey - darkest, plane, order=1)[0] for plane in planes]
    black, white = np.percentile(np.extract(views, views) if np.any(views) else 0, [1, 98]).tolist()
    sheet = Image.new("RGB", (3 * side_px + 8, side_px), "white")
    for n, (name, plane, view) in enumerate(zip(_PLANES, planes, views, strict=True)):
        shown = grey_picture(view, black, white)
        for mask, colour in masks:
            draw_outline(
                shown, mask.grid.resample(mask.voxels.astype("f"), plane, 1)[0] > 0.5, colour
            )
        if side_px > THUMBNAIL_PX:
            draw_text(shown, (6, 6), f"{name}, {side_mm:.0f} mm across", "la")
        sheet.paste(shown, (n * (side_px + 4), 0))
    return sheet


def lesion_picture(lesion: Lesion, side_px: int = 320) -> Image.Image:
    """The `picture` of one lesion."""
    return picture(lesion.scan, [(lesion.mask, LESION_COLOUR)], side_px)


def write_report(path: Path, result: Lesion | FollowUp) -> None:
    """Write a printable HTML page about a lesion or a follow-up.

    Args:
        path: the file to write.
        result: the result of `segment`, `measure` or `follow_up`.

    Raises:
        OutputError: if the file cannot be written.
    """
    tables = [Table("Measurements", [], result.facts())]
    if isinstance(result, Lesion):
        title, shown = "Periapical lesion", lesion_picture(result)
        tables.append(Table("Grey values", [], list(result.features.items())))
        how = (
            f"{result.probability_map.method} method at k = {result.k:g}"
            if result.probability_map
            else "user"
        )
        notes = [f"The lesion was segmented by the {how}.", *result.notes, result.model_summary]
    else:
        title, shown = "Periapical follow-up", lesion_picture(result.earlier)
        notes = ["The picture shows the earlier scan and its segmentation."]
        if result.scan:
            masks = [(result.earlier_mask, EARLIER_COLOUR)]
            masks += [(result.later.mask, LESION_COLOUR)] if result.later else []
            shown = picture(result.scan, masks)
            notes = [
                (
                    "The picture shows the later scan. The earlier segmentation is blue, and the "
                    "later one is orange."
                )
            ]
        notes += result.notes
    write_page(
        path,
        "case.html",
        title=title,
        status=result.status,
        reasons=result.reasons,
        picture=encoded(shown, "JPEG"),
        tables=tables,
        notes=notes,
    )


def save(result: Lesion | FollowUp, out: Path, scans: Sequence[Volume]) -> None:
    """Write the masks, report.html and result.json.

    Args:
        result: the result of `segment`, `measure` or `follow_up`.
        out: the folder to write in.
        scans: the whole scan of a lesion, or the two scans of a follow-up with the earlier first.

    Raises:
        OutputError: if the files cannot be written, or would overwrite the user's work.
    """
    if isinstance(result, Lesion):
        lesion, masks = result, {MASK_FILE: (result.mask, scans[0])}
    else:
        lesion, masks = result.earlier, {"earlier.seg.nrrd": (result.earlier.mask, scans[0])}
        if result.later:
            masks["later.seg.nrrd"] = result.later.mask, scans[1]
        if result.scan:
            masks["earlier-registered.seg.nrrd"] = result.earlier_mask, scans[1]
    images = " ".join(scan_fingerprint(scan, lesion.scan) for scan in scans)
    grid = lesion.mask.grid
    if scans[0].resized_by is not None:  # it is the same lesion with a corrected voxel size
        grid = grid.moved(np.linalg.inv(scans[0].resized_by))
    folder = ResultFolder(out, [CaseIdentity.of_lesion(images, Mask(lesion.mask.voxels, grid))])
    # An edited mask that stayed in the folder would be mistaken for a part of this result.
    names = [MASK_FILE] if isinstance(result, Lesion) else _FOLLOW_UP_MASKS
    with folder.replacing(["result.json", "report.html", *names]) as draft:
        for name, (mask, scan) in masks.items():
            segment = name.split(".")[0].capitalize()
            write_bytes(draft / name, mask_bytes(mask, segment, scan.grid))
        write_report(draft / "report.html", result)
        write_text(draft / "result.json", to_json(result.summary()))
