"""What a mask that XRayCAD saved remembers."""

from dataclasses import replace

import pytest
import SimpleITK as sitk
from scipy import ndimage

from dicom_files import write_jaw
from xraycad import read_mask, read_volume
from xraycad.periapical import measure
from xraycad.periapical.segmentation.quality import OTHER_SCAN, SAVED_FOR_REVIEW

FILES = "lesion.seg.nrrd", "lesion.nii.gz", "lesion.seg.dcm"


@pytest.fixture
def saved(run, jaw, tmp_path):
    def save(*options):
        file, centre = write_jaw(tmp_path / "scan", jaw)
        words = f"--center={','.join(map(str, centre))}", "--export", "dicom,nifti", *options
        run("periapical", "segment", file, *words, "--out", tmp_path / "out")
        return read_volume(file), [tmp_path / "out" / name for name in FILES]

    return save


def test_it_is_not_taken_for_the_mask_of_another_scan(saved):
    scan, files = saved()
    other = replace(scan, source=scan.voxels[:, ::-1])
    for file in files:
        assert measure(scan, file).reasons == ()
        assert measure(other, file).reasons == (OTHER_SCAN,)
    mask = read_mask(files[0])
    assert measure(scan, replace(mask, voxels=ndimage.binary_erosion(mask.voxels))).reasons == ()


def test_it_keeps_its_review_until_it_is_edited(saved):
    scan, files = saved("--k", 50)
    for file in files:
        assert measure(scan, file).reasons == (SAVED_FOR_REVIEW,)
    for file in files[:2]:
        image = sitk.ReadImage(file)  # which keeps the fields of the header
        image[image.GetWidth() // 2, :, :] = 0
        sitk.WriteImage(image, file)
        assert measure(scan, file).reasons == ()
