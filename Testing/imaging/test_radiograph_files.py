import errno
import tempfile
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from PIL import Image
from pydicom.data import get_testdata_file

from dicom_files import code, replace_bytes, write
from xraycad import InputError, Radiograph, read_radiograph
from xraycad.imaging.formats.dicom import read_header, stored_pixels
from xraycad.imaging.radiograph_files import write_dicom

PIXELS = np.array([[0, 100, 1000, 4095], [7, 8, 9, 10]], np.uint16)


def ranks(pixels):
    return np.argsort(pixels, axis=None).tolist()


@pytest.mark.parametrize(
    ("photometric", "fields", "negative"),
    [
        ("MONOCHROME2", {"PresentationLUTShape": "IDENTITY"}, False),
        ("MONOCHROME2", {"WindowCenter": 5, "WindowWidth": 2}, False),
        ("MONOCHROME2", {"PresentationLUTShape": "INVERSE"}, True),
        ("MONOCHROME2", {"RescaleSlope": -1, "RescaleIntercept": 0}, True),
        ("MONOCHROME1", {}, True),
        ("MONOCHROME1", {"PresentationLUTShape": "INVERSE"}, True),
        ("MONOCHROME1", {"PresentationLUTShape": "IDENTITY"}, True),
    ],
)
def test_polarity_is_inverted_exactly_once(tmp_path, photometric, fields, negative):
    path = write(tmp_path / "a", 4095 - PIXELS if negative else PIXELS, photometric, **fields)
    assert read_radiograph(path).pixels.tolist() == PIXELS.tolist()


@pytest.mark.parametrize(
    ("fields", "size_mm"),
    [
        ({"PixelSpacing": [0.1, 0.2]}, (0.1, 0.2)),
        ({"ImagerPixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
        ({"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.3, 0.4]}, (0.1, 0.2)),
        ({"PixelSpacing": [0, 0], "ImagerPixelSpacing": [0.3, 0.4]}, (0.3, 0.4)),
        ({"NominalScannedPixelSpacing": [0.5, 0.5]}, (0.5, 0.5)),
        ({"PixelSpacing": [1, 1]}, None),
        ({}, None),
    ],
)
def test_each_spacing_tag(tmp_path, fields, size_mm):
    assert read_radiograph(write(tmp_path / "a", PIXELS, **fields)).pixel_size_mm == size_mm


@pytest.mark.parametrize(
    ("packed", "plain"),
    [
        ("RG1_J2KR.dcm", "RG1_UNCR.dcm"),
        ("MR_small_jpeg_ls_lossless.dcm", "MR_small.dcm"),
        ("MR_small_RLE.dcm", "MR_small.dcm"),
        ("MR_small_bigendian.dcm", "MR_small.dcm"),
    ],
)
def test_compressed_files_equal_their_plain_twins(packed, plain):
    path = Path(get_testdata_file(packed))
    expected = pydicom.dcmread(get_testdata_file(plain)).pixel_array
    assert np.array_equal(stored_pixels(path, read_header(path)), expected)


@pytest.mark.parametrize(("name", "brightest"), [("JPEG-LL.dcm", 278), ("JPGExtended.dcm", 264)])
def test_lossless_and_12_bit_jpeg(name, brightest):
    pixels = read_radiograph(get_testdata_file(name)).pixels
    assert (pixels.shape, pixels.max()) == ((1024, 256), brightest)


@pytest.mark.parametrize("name", ["RG1_J2KR.dcm", "RG1_UNCR.dcm"])
def test_a_file_cut_short_is_unreadable(tmp_path, name):
    content = Path(get_testdata_file(name)).read_bytes()
    (tmp_path / "a.dcm").write_bytes(content[: len(content) // 2])
    with pytest.raises(InputError, match="damaged"):
        read_radiograph(tmp_path / "a.dcm")


def test_a_raw_image_needs_a_review(tmp_path):
    assert read_radiograph(
        write(tmp_path / "a", PIXELS, PresentationIntentType="FOR PROCESSING")
    ).review_reasons


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGB", "RGBA"])
def test_picture_modes(tmp_path, mode):
    grey = np.array([[0, 51, 102], [255, 204, 153]], np.uint8)
    Image.fromarray(grey).convert(mode).save(tmp_path / "a", "PNG")
    assert read_radiograph(tmp_path / "a").pixels == pytest.approx(grey)


@pytest.mark.parametrize(
    ("kind", "dpi", "size_mm"), [("PNG", 254, 0.1), ("TIFF", 127, 0.2), ("TIFF", 72, None)]
)
def test_16_bit_pictures_and_their_resolution(tmp_path, kind, dpi, size_mm):
    Image.fromarray(PIXELS).save(tmp_path / "a", kind, dpi=(dpi, dpi))
    found = read_radiograph(tmp_path / "a")
    assert ranks(found.pixels) == ranks(PIXELS)
    assert found.pixel_size_mm == (size_mm and pytest.approx((size_mm, size_mm)))


def test_an_image_past_the_limit_is_refused_from_its_header(tmp_path):
    with pytest.raises(InputError, match="limit is 100 megapixels"):
        read_radiograph(write(tmp_path / "a", PIXELS, Rows=60_000, Columns=60_000))


@pytest.mark.parametrize(
    ("fields", "view"),
    [
        ({"ViewCodeSequence": code("399348003")}, "AP"),
        ({"ViewCodeSequence": code("R-10206"), "ViewPosition": "PA"}, "AP"),
        ({"ViewCodeSequence": code("9", "Left lateral")}, "LATERAL"),
        ({"ViewCodeSequence": code("272479007", "postero-anterior")}, "PA"),
        ({"ViewPosition": "AP SUPINE"}, "AP"),
        ({"ProtocolName": "Chest AP portable"}, "AP"),
        ({"ProtocolName": "Chest AP", "SeriesDescription": "PA"}, ""),
        ({"SeriesDescription": "Chest a.p."}, "AP"),
        ({"SeriesDescription": "Chest PA and lateral, apex"}, ""),
    ],
)
def test_the_view_wherever_it_is_stated(tmp_path, fields, view):
    assert read_radiograph(write(tmp_path / "a", PIXELS, **fields)).view == view


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"PatientAge": "003Y"}, "age"),
        ({"PatientAge": "Y003"}, "age"),
        ({"ImageComments": "Bone Suppression"}, "bone-suppressed"),
        ({"AcquisitionDeviceProcessingDescription": "Chest, soft tissue filter"}, None),
        ({"PatientAge": "036M"}, "age"),
        ({"StudyDate": "19540203"}, "age"),
        ({"BodyPartExamined": "ABDOMEN"}, "body part"),
        ({"AnatomicRegionSequence": code("122495006", "Thoracic spine")}, "body part"),
        ({"ImageType": ["DERIVED", "SECONDARY", "BONE_SUPPRESSED"]}, "bone-suppressed"),
        ({"SeriesDescription": "DE Soft Tissue"}, "dual-energy"),
        ({"DerivationCodeSequence": code("113062", "Pixel by pixel subtraction")}, "subtracted"),
        ({"SOPClassUID": pydicom.uid.DigitalXRayImageStorageForProcessing}, "raw"),
        ({"PatientAge": "018Y", "BodyPartExamined": "PORT CHEST"}, None),
        ({"PatientAge": "000Y", "StudyDate": "19510203", "BodyPartExamined": "UNKNOWN"}, None),
        ({"PatientBirthDate": "19000101", "StudyDate": "19050607"}, None),
        ({"ImageType": ["DERIVED", "PRIMARY"], "DerivationDescription": "Lossy 10:1"}, None),
    ],
)
def test_only_a_standard_film_of_an_adult_has_no_review_reason(tmp_path, fields, reason):
    review_reasons = read_radiograph(write(tmp_path / "a", PIXELS, **fields)).review_reasons
    assert [reason in found for found in review_reasons] == ([True] if reason else [])


def test_a_pixel_size_with_commas_or_garbled(tmp_path):
    replace_bytes(
        [path := write(tmp_path / "a", PIXELS, PixelSpacing=[0.25, 0.25])], b"0.25", b"0,25"
    )
    assert read_radiograph(path).pixel_size_mm == (0.25, 0.25)
    replace_bytes([path], b"0,25", b"none")
    assert "not a number" in read_radiograph(path).review_reasons[0]
    assert not read_radiograph(path, pixel_size_mm=0.2).review_reasons


def test_the_shape_of_pixels_whose_size_is_unknown(tmp_path):
    write(tmp_path / "a", PIXELS, PixelAspectRatio=[2, 1])
    Image.fromarray(PIXELS).save(tmp_path / "b", "PNG", dpi=(144, 72))
    for name in "ab":
        assert read_radiograph(tmp_path / name).pixel_size_mm is None
        found = read_radiograph(tmp_path / name, pixel_size_mm=0.2)
        assert found.pixel_size_mm == pytest.approx((0.4, 0.2), rel=1e-3)


def test_padding_far_beyond_the_image_becomes_its_darkest_value(tmp_path):
    write(tmp_path / "a", np.where(PIXELS == 8, 65535, PIXELS), PixelPaddingValue=65535)
    assert read_radiograph(tmp_path / "a").pixels[1].tolist() == [7, 0, 9, 10]


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_exif_turns_the_pixels_and_their_size(tmp_path, kind):
    (exif := Image.Exif())[274] = 6
    Image.fromarray(np.rot90(PIXELS)).save(tmp_path / "a", kind, exif=exif, dpi=(127, 254))
    found = read_radiograph(tmp_path / "a")
    assert found.pixels.tolist() == PIXELS.tolist()
    assert found.pixel_size_mm == pytest.approx((0.2, 0.1))


@pytest.mark.parametrize(("name", "channels"), [("a.png", 2), ("a.png", 3), ("a.tif", 3)])
def test_16_bit_colour_keeps_every_bit(tmp_path, name, channels):
    image = sitk.GetImageFromArray(np.dstack([PIXELS] * channels), isVector=True)
    sitk.WriteImage(image, tmp_path / name)
    assert read_radiograph(tmp_path / name).pixels.tolist() == PIXELS.tolist()


def test_the_main_page_of_a_tiff_and_white_as_zero(tmp_path):
    preview, page = Image.fromarray(PIXELS[:1, :2]), Image.fromarray(PIXELS)
    preview.save(path := tmp_path / "a.tif", save_all=True, append_images=[page])
    assert read_radiograph(path).pixels.tolist() == PIXELS.tolist()
    page.save(path, tiffinfo={262: 0})
    assert read_radiograph(path).pixels.tolist() == (4095 - PIXELS).tolist()
    page.save(path, save_all=True, append_images=[page])
    with pytest.raises(InputError, match="several pages"):
        read_radiograph(path)


def test_compressed_pixels_under_a_wrong_syntax_or_without_a_temporary_folder(
    tmp_path, monkeypatch
):
    expected = pydicom.dcmread(get_testdata_file("MR_small.dcm")).pixel_array

    def is_decoded(name, **meta):
        header = read_header(path := Path(get_testdata_file(name)))
        header.file_meta.update(meta)
        return np.array_equal(stored_pixels(path, header), expected)

    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    jpeg_ls = "MR_small_jpeg_ls_lossless.dcm"  # which only GDCM decodes
    assert is_decoded(jpeg_ls, TransferSyntaxUID=pydicom.uid.ExplicitVRLittleEndian)
    (home := tmp_path / "张伟").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    read = sitk.ReadImage
    monkeypatch.setattr(
        sitk, "ReadImage", lambda name, **io: read(name if name.isascii() else "?", **io)
    )
    assert is_decoded(jpeg_ls)
    monkeypatch.setattr(pydicom.Dataset, "save_as", full)
    assert is_decoded("MR_small_RLE.dcm")
    assert is_decoded("MR_small_jp2klossless.dcm")
    with pytest.raises(InputError, match="temporary folder is full"):
        is_decoded(jpeg_ls)


@pytest.mark.parametrize("station", ["", "放射科 1", "THORAVISION 92.00.003"])
def test_a_written_film_keeps_its_device(tmp_path, station):
    write_dicom(tmp_path / "a", Radiograph(PIXELS, (0.2, 0.2), station=station, software="3.1"))
    found = read_radiograph(tmp_path / "a")
    assert (found.station, found.software) == (station, "3.1")
