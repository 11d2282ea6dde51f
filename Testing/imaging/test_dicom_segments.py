"""DICOM segmentations that another library wrote, as masks."""

import highdicom as hd
import numpy as np
import pydicom
import pytest
from pydicom.sr.codedict import codes

from dicom_files import write, write_slices
from xraycad import InputError, periapical, read_mask, read_volume
from xraycad.imaging.radiograph_files import read_lung_mask, read_radiograph

STUDY = dict.fromkeys(["PatientSex", "AccessionNumber", "StudyID", "StudyDate", "StudyTime"], "")
STUDY |= {"PatientID": "007"}
SLICES = STUDY | {"FrameOfReferenceUID": "1.2.3.9", "SliceThickness": 0.2}
GREY = np.random.default_rng(0).integers(0, 999, (12, 15, 17)).astype(np.int16)
LABELS = np.zeros(GREY.shape, np.uint8)
LABELS[2:8, 3:9, 4:7] = LABELS[3, 9, 4] = 1
LABELS[1:3, 11:13, 9:15] = LABELS[9:11, 11:13, 9:12] = 2  # with empty frames between its parts


def segmentation(path, sources, labels, kind="BINARY", names=("Lesion", "Canal"), **options):
    tissue = codes.SCT.Tissue
    segments = [
        hd.seg.SegmentDescription(n, name, tissue, tissue, "MANUAL")
        for n, name in enumerate(names, 1)
    ]
    sources, series = list(map(pydicom.dcmread, sources)), (hd.UID(), 1, hd.UID(), 1, *"abcd")
    hd.seg.Segmentation(sources, labels, kind, segments, *series, **options).save_as(path)
    return path


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_each_kind_gives_its_segments_by_name_or_number(tmp_path, kind):
    slices = write_slices(tmp_path / "scan", GREY, **SLICES)
    syntax = pydicom.uid.ExplicitVRLittleEndian if kind == "BINARY" else pydicom.uid.RLELossless
    path = segmentation(tmp_path / "scan/a", slices, LABELS, kind, transfer_syntax_uid=syntax)
    grid = read_volume(tmp_path / "scan").grid
    for label, name in ((1, "Lesion"), (2, "Canal"), (2, 2)):
        assert (read_mask(path, name).on(grid).voxels == (label == LABELS)).all()
        assert read_mask(path, name).volume_mm3 == pytest.approx((label == LABELS).sum() * 0.2**3)
    with pytest.raises(InputError, match="Lesion, Canal"):
        read_mask(path)


@pytest.mark.parametrize(
    "other",
    [
        {"PatientID": "008"},
        {"FrameOfReferenceUID": "1.2.3.8"},
        {"StudyInstanceUID": "1.2.7"},
        {"FrameOfReferenceUID": ""},
    ],
)
def test_the_segmentation_of_another_scan_is_refused(tmp_path, other):
    path = segmentation(tmp_path / "a", write_slices(tmp_path / "scan", GREY, **SLICES), LABELS)
    write_slices(tmp_path / "other", GREY, **SLICES | other)
    with pytest.raises(InputError, match="drawn on another image"):
        periapical.measure(tmp_path / "other", read_mask(path, "Lesion"))
    second = segmentation(tmp_path / "b", sorted((tmp_path / "other").iterdir()), LABELS)
    with pytest.raises(InputError, match="drawn on another image"):
        periapical.agree(read_mask(path, "Lesion"), read_mask(second, "Lesion"))


def test_a_slice_that_the_series_lacks_makes_no_silent_hole(tmp_path):
    kept = np.delete(np.arange(12), 5)
    slices = write_slices(tmp_path / "scan", GREY[kept], 0.2 * kept, **SLICES)
    mask = read_mask(segmentation(tmp_path / "a", slices, LABELS[kept]), "Lesion")
    (reason,) = periapical.measure(tmp_path / "scan", mask).reasons
    assert "a slice of the scan is missing" in reason


def test_frames_that_cannot_be_placed_or_are_cut_short_are_refused(tmp_path):
    slices = write_slices(tmp_path / "scan", GREY, **SLICES)
    sparse = LABELS * (np.arange(12) % 2 == 0)[:, None, None].astype(np.uint8)
    with pytest.raises(InputError, match="Fill in every slice"):
        read_mask(segmentation(tmp_path / "a", slices, sparse), "Lesion")
    file = pydicom.dcmread(tmp_path / "a")
    del file.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0].SpacingBetweenSlices
    file.save_as(tmp_path / "a")
    with pytest.raises(InputError, match="Fill in every slice"):
        read_mask(tmp_path / "a", "Lesion")
    path = segmentation(tmp_path / "b", slices, LABELS)
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        read_mask(path, "Lesion")


def test_the_lungs_of_a_radiograph(tmp_path):
    image = write(tmp_path / "film", GREY[0], **STUDY)
    path = segmentation(tmp_path / "a", [image], LABELS[2:3], names=("Lungs", "Heart"))
    assert (read_lung_mask(path, read_radiograph(image)) == (LABELS[2] == 1)).all()
    with pytest.raises(InputError, match="drawn on another image"):
        read_lung_mask(path, read_radiograph(write(tmp_path / "other", GREY[1], **STUDY)))
