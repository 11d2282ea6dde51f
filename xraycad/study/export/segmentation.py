"""A mask as a DICOM segmentation of its source series."""

from collections.abc import Iterable, Sequence
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset
from pydicom.valuerep import format_number_as_ds

import xraycad
from xraycad.imaging.formats.dicom import MANUFACTURER, Instance, number, text
from xraycad.imaging.formats.dicom_segments import PRIVATE_BLOCK, SEAL_ELEMENT
from xraycad.imaging.formats.dicom_series import Frame
from xraycad.imaging.formats.dicom_source import DicomSource
from xraycad.imaging.grid import Grid
from xraycad.imaging.seal import seal_of
from xraycad.imaging.volume import Mask
from xraycad.study.export.content import Concept, Statement
from xraycad.study.export.source import new_series, reference_to, stand_in, uid_for
from xraycad.study.export.structured_report import LESION, coded

_ABNORMAL = Concept("49755003", "Morphologically Abnormal Structure", "SCT")
_SOURCE = Concept("121322", "Source image for image processing operation", "DCM")
_LONGEST_DESCRIPTION = 1000


def segmentation(
    mask: Mask,
    corner: Sequence[int],
    source: DicomSource,
    statement: Statement,
    *,
    name: str,
    algorithm: Concept | None,
    colour: Sequence[int],
) -> hd.seg.Segmentation:
    """Make a binary segmentation with one frame of the source's size for each slice of a mask.

    Args:
        mask: the segment, on the lattice of the scan.
        corner: the index in the scan of the mask's first voxel.
        source: the scan's files.
        statement: the status and the model.
        name: the name of the segment.
        algorithm: what made the mask from clicks, or None if it is the user's own.
        colour: the RGB colour in which viewers should show it.
    """
    used = np.flatnonzero(mask.voxels.any(axis=(1, 2)))
    part, first_k = mask.voxels[used[0] : used[-1] + 1], corner[0] + used[0]
    frames = np.zeros((len(part), *source.grid.shape[1:]), np.uint8)
    frames[:, corner[1] :, corner[2] :][:, : part.shape[1], : part.shape[2]] = part
    planes = _planes(source, range(first_k, first_k + len(part)))
    content = source.instances, mask.digest, corner, name, algorithm
    series = new_series("segmentation", source.header, statement, *content)
    made = hd.seg.Segmentation(
        planes,
        frames,
        "BINARY",
        [_description(series["sop_instance_uid"], statement, name, algorithm, colour)],
        omit_empty_frames=False,
        content_label=statement.subject.upper(),
        content_description=statement.title,
        **series,
    )
    made.ImageComments = " ".join(statement.sentences)
    made.private_block(*PRIVATE_BLOCK, create=True).add_new(SEAL_ELEMENT, "LO", seal_of(mask))
    _refer_to(source, made)
    return made


def _planes(source: DicomSource, indices: range) -> list[Dataset]:
    """Tidy stand-ins for slices of the grid, which may have no files of their own."""
    header, grid, instance = source.header, source.grid, source.slices[0].instance
    shared = stand_in(header, instance)
    shared.FrameOfReferenceUID = text(header, "FrameOfReferenceUID") or uid_for("frame", instance)
    shared.Rows, shared.Columns = grid.shape[1:]
    shared.update(_geometry(grid))
    if number(header, "LossyImageCompression") == 1:
        shared.LossyImageCompression = "01"
    del shared.SOPInstanceUID  # the copies would share its element
    planes = [Dataset(dict(shared.items())) for _ in indices]
    for k, plane in zip(indices, planes, strict=True):
        plane.SOPInstanceUID = f"2.25.{k}"
        plane.ImagePositionPatient = _decimals(grid.to_lps([k, 0, 0]))
    return planes


def _geometry(grid: Grid) -> Any:
    _, along_column, along_row = (grid.kji_to_lps[:3, :3] / grid.spacing_mm).T
    apart_mm = _decimals([grid.voxel_mm3 / grid.spacing_mm[1:].prod()])  # less than a tilted step
    return {
        "ImageOrientationPatient": _decimals([*along_row, *along_column]),
        "PixelSpacing": _decimals(grid.spacing_mm[1:]),
        "SliceThickness": apart_mm,
        "SpacingBetweenSlices": apart_mm,
    }


def _decimals(values: Iterable[Any]) -> list[str]:
    return [format_number_as_ds(round(float(value), 9) + 0.0) for value in values]


def _description(
    instance_uid: str,
    statement: Statement,
    name: str,
    algorithm: Concept | None,
    colour: Sequence[int],
) -> hd.seg.SegmentDescription:
    description = hd.seg.SegmentDescription(
        segment_number=1,
        segment_label=name,
        segmented_property_category=coded(_ABNORMAL),
        segmented_property_type=coded(LESION),
        algorithm_type="SEMIAUTOMATIC" if algorithm else "MANUAL",
        algorithm_identification=algorithm
        and hd.AlgorithmIdentificationSequence(MANUFACTURER, coded(algorithm), xraycad.__version__),
        tracking_id=name,
        tracking_uid=uid_for("lesion", instance_uid),
        display_color=hd.color.CIELabColor.from_rgb(*colour),
    )
    description.SegmentDescription = " ".join(statement.sentences)[:_LONGEST_DESCRIPTION]
    return description


def _refer_to(source: DicomSource, made: Dataset) -> None:
    """Replace the references to the stand-ins by those to the real files and their frames."""
    for groups in made.PerFrameFunctionalGroupsSequence:
        derivation = groups.DerivationImageSequence[0]
        own = derivation.SourceImageSequence[0].ReferencedSOPInstanceUID
        slices = source.slices_at(int(own.removeprefix("2.25.")))
        derivation.SourceImageSequence = [_source_item(one, len(slices) == 1) for one in slices]
    by_series: dict[str, list[Instance]] = {}
    for instance in source.instances:
        by_series.setdefault(instance.series_uid, []).append(instance)
    made.ReferencedSeriesSequence = []
    for series_uid, instances in by_series.items():
        made.ReferencedSeriesSequence.append(item := Dataset())
        item.SeriesInstanceUID = series_uid
        item.ReferencedInstanceSequence = list(map(reference_to, instances))
    del made.SourceImageSequence  # it is optional, and would list every slice a second time


def _source_item(frame: Frame, is_same_plane: bool) -> Dataset:
    item = reference_to(frame.instance)
    if frame.instance.frame_count > 1:
        item.ReferencedFrameNumber = frame.index + 1
    item.PurposeOfReferenceCodeSequence = [coded(_SOURCE)]
    item.SpatialLocationsPreserved = "YES" if is_same_plane else "NO"
    return item
