import json
import struct

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid
from pydicom.fileset import FileSet

import dicom_files
from dicom_files import replace_bytes, write, write_slices
from itk_images import to_itk
from xraycad import Grid, InputError, read_volume
from xraycad.imaging.formats import dicom_stack, itk_files
from xraycad.imaging.formats.markups import read_points
from xraycad.imaging.inventory import inventory

VOXELS = (np.arange(8)[:, None, None] * 100 + np.arange(30).reshape(5, 6)).astype(np.uint16)
CT = {"SOPClassUID": uid.CTImageStorage, "Modality": "CT"}


def assert_is_the_scan(volume):
    assert volume.voxels == pytest.approx(VOXELS)
    assert volume.grid.to_lps([7, 4, 5]) == pytest.approx([1, 0.8, 1.4])


@pytest.mark.parametrize("suffix", [".nrrd", ".nhdr", ".nii", ".nii.gz", ".mha", ".mhd"])
@pytest.mark.parametrize("windows", [False, True])
def test_volume_formats_in_a_folder_that_is_not_ascii(tmp_path, monkeypatch, suffix, windows):
    grid = Grid.from_axes(VOXELS.shape, [[0.6, 0, 0], [0, 0, -0.3], [0, 0.2, 0]], [5, -7, 9])
    (folder := tmp_path / "牙ä").mkdir()
    sitk.WriteImage(to_itk(VOXELS, grid), folder / f"a{suffix}")
    monkeypatch.setattr(itk_files, "ITK_OPENS_ANY_PATH", not windows)
    volume = read_volume(folder / f"a{suffix}")
    assert volume.grid.kji_to_lps == pytest.approx(grid.kji_to_lps, abs=1e-6)
    assert volume.cropped(np.s_[2:5, 1:3, 2:6]).voxels == pytest.approx(VOXELS[2:5, 1:3, 2:6])


def test_a_file_without_a_voxel_size_or_cut_short(tmp_path):
    header = (
        b"NRRD0004\ntype: ushort\ndimension: 3\nsizes: 6 5 8\nendian: little\nencoding: raw\n\n"
    )
    (path := tmp_path / "a.nrrd").write_bytes(header + VOXELS.tobytes())
    with pytest.raises(InputError, match="--voxel-size"):
        read_volume(path)
    assert_is_the_scan(read_volume(path, voxel_size_mm=0.2))
    sitk.WriteImage(sitk.GetImageFromArray(VOXELS), path := tmp_path / "a.nii")
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(InputError, match="is incomplete"):
        read_volume(path).cropped(np.s_[0:8, 0:5, 0:6])


def test_a_disc_with_a_dicomdir_and_clutter(tmp_path):
    disc = FileSet()
    for n, path in enumerate(write_slices(tmp_path / "loose", VOXELS)):
        ds = pydicom.dcmread(path)
        ds.update({"PatientID": "1", "StudyDate": "20200101", "StudyTime": "10", "StudyID": "1"})
        ds.SeriesNumber, ds.InstanceNumber = 1, 9 - n
        disc.add(ds)
    disc.write(folder := tmp_path / "牙ä")
    (folder / "viewer.exe").write_bytes(b"MZ" * 99)
    (folder / "._I0").write_bytes(b"\0" * 200)
    assert_is_the_scan(read_volume(folder))
    assert_is_the_scan(read_volume(folder / "DICOMDIR"))


def test_a_scout_doubled_slices_and_a_negative_spacing_tag(tmp_path):
    files = write_slices(tmp_path, VOXELS, SpacingBetweenSlices=-0.2)
    write_slices(tmp_path / "copy", VOXELS)
    write_slices(tmp_path, VOXELS[:1], [9], "S", ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    assert_is_the_scan(volume := read_volume(tmp_path))
    assert "appear twice" in volume.notes[0]
    assert_is_the_scan(read_volume(files[3]))


def test_several_series_must_be_chosen_from(tmp_path):
    write_slices(tmp_path, VOXELS[:2], prefix="A", SeriesInstanceUID="1.9")
    write_slices(tmp_path, VOXELS)
    with pytest.raises(
        InputError, match=r"--series. The choices are: 1 \(2 slices\), 2 \(8 slices\)"
    ):
        read_volume(tmp_path)
    assert_is_the_scan(read_volume(tmp_path, series=2))


def test_two_acquisitions_under_one_uid_are_refused(tmp_path):
    write_slices(tmp_path, VOXELS)
    write_slices(tmp_path, VOXELS + 1, prefix="B")
    with pytest.raises(InputError, match="different images"):
        read_volume(tmp_path).cropped(np.s_[0:8, 0:5, 0:6])


def test_missing_and_uneven_slices_keep_their_places(tmp_path):
    kept = np.array([0, 1, 2, 4, 5, 6, 7])
    write_slices(tmp_path / "a", VOXELS[kept], 0.2 * kept)
    assert_is_the_scan(volume := read_volume(tmp_path / "a"))
    assert "1 of 8 slices were interpolated" in volume.notes[0]
    steps = np.array([0, 1, 2, 3.4, 4, 5, 6, 7])
    write_slices(
        tmp_path / "b", (VOXELS[0] + 100 * steps[:, None, None]).round().astype("u2"), 0.2 * steps
    )
    assert_is_the_scan(read_volume(tmp_path / "b"))


def test_a_wide_gap_is_refused_only_where_it_matters(tmp_path):
    write_slices(tmp_path, VOXELS, [0, 0.2, 0.4, 0.6, 3, 3.2, 3.4, 3.6])
    volume = read_volume(tmp_path)
    assert volume.cropped(np.s_[15:19, 0:5, 0:6]).voxels == pytest.approx(VOXELS[4:])
    with pytest.raises(InputError, match=r"gap of 2\.4 mm"):
        volume.cropped(np.s_[2:17, 0:5, 0:6])


def test_rescale_that_varies_by_slice(tmp_path):
    write_slices(
        tmp_path, VOXELS, each=lambda n: {"RescaleSlope": 1 + n / 2, "RescaleIntercept": -500 * n}
    )
    n = np.arange(8)[:, None, None]
    assert read_volume(tmp_path).voxels == pytest.approx(VOXELS * (1 + n / 2) - 500 * n)


def test_only_the_needed_slices_are_decoded(tmp_path, monkeypatch):
    write_slices(tmp_path, VOXELS)
    decoded, decode = [], dicom_stack.stored_pixels
    monkeypatch.setattr(dicom_stack, "stored_pixels", lambda *a: decoded.append(a) or decode(*a))
    read_volume(tmp_path).cropped(np.s_[3:6, 0:2, 0:2])
    assert len(decoded) == 3


def test_a_multi_frame_file_never_gets_1_mm_slices(tmp_path):
    volume = read_volume(
        write(tmp_path / "a", VOXELS, PixelSpacing=[0.2, 0.2], SliceThickness=0.2, **CT)
    )
    assert_is_the_scan(volume)
    assert "no positions" in volume.notes[0]
    with pytest.raises(InputError, match="--voxel-size"):
        read_volume(write(tmp_path / "b", VOXELS, PixelSpacing=[0.2, 0.2], **CT))


def test_an_enhanced_multi_frame_file(tmp_path):
    def group(**sequences):
        ds = Dataset()
        for name, fields in sequences.items():
            (item := Dataset()).update(fields)
            setattr(ds, name, [item])
        return ds

    shared = group(
        PixelMeasuresSequence={"PixelSpacing": [0.2, 0.2], "SliceThickness": 5},
        PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
        PixelValueTransformationSequence={"RescaleSlope": 1, "RescaleIntercept": -9},
    )
    frames = [
        group(PlanePositionSequence={"ImagePositionPatient": [0, 0, n / 5]})
        for n in range(7, -1, -1)
    ]
    groups = {
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": frames,
    }
    assert_is_the_scan(read_volume(write(tmp_path / "a", VOXELS[::-1] + 9, **groups, **CT)))


def test_an_oblique_series_lies_where_simpleitk_puts_it(tmp_path):
    files = write_slices(
        tmp_path,
        VOXELS,
        PixelSpacing=[0.2, 0.3],
        ImageOrientationPatient=[0.6, 0.8, 0, -0.8, 0.6, 0],
    )
    theirs = sitk.ReadImage(list(map(str, files))).TransformIndexToPhysicalPoint([5, 4, 7])
    assert read_volume(tmp_path).grid.to_lps([7, 4, 5]) == pytest.approx(theirs)


def test_decimal_commas(tmp_path):
    files = write_slices(tmp_path, 2 * VOXELS + 3, RescaleSlope="0.5", RescaleIntercept="-1.5")
    for number in (b"0.5", b"-1.5", b"0.2", b"0.0"):
        replace_bytes(files, number, number.replace(b".", b","))
    assert_is_the_scan(read_volume(tmp_path))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"RescaleIntercept": "7777"}, "RescaleIntercept"),
        ({"PixelSpacing": ["7777", 1]}, "--voxel-size"),
        ({"ImageOrientationPatient": [1, 0, 0, 0, "7777", 0]}, "ImageOrientationPatient"),
        ({"NumberOfFrames": "7777"}, "damaged"),
    ],
)
@pytest.mark.filterwarnings("ignore:Invalid value")
def test_a_garbled_field_is_not_taken_for_an_absent_one(tmp_path, fields, cause):
    replace_bytes(write_slices(tmp_path, VOXELS, SOPInstanceUID="1.2", **fields), b"7777", b"n/a ")
    with pytest.raises(InputError, match=cause):
        read_volume(tmp_path).cropped(np.s_[0:8, 0:5, 0:6])


def lookup_table(values):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(values), 0, 16])
    item.add_new("LUTData", "US", list(values))
    return [item]


@pytest.mark.parametrize(
    ("stored", "fields"),
    [
        (4095 - VOXELS, {"PhotometricInterpretation": "MONOCHROME1", "BitsStored": 12}),
        (~VOXELS.astype("i2"), {"PhotometricInterpretation": "MONOCHROME1"}),
        (VOXELS << 4, {"BitsStored": 12, "HighBit": 15}),
        (VOXELS, {"BitsStored": 12, "HighBit": 15}),
        (999 - VOXELS, {"ModalityLUTSequence": lookup_table(range(999, -1, -1))}),
        (VOXELS, {"NumberOfFrames": 0, "PixelSpacing": 0.2, "BitsStored": None}),
        (VOXELS, {"ImageOrientationPatient": [2, 0, 0, 0, 2, 0]}),
        (np.where(VOXELS, VOXELS, 9000), {"PixelPaddingValue": 9000}),
        (VOXELS, {"each": lambda n: {"SeriesInstanceUID": f"1.{n}", "SeriesNumber": n}}),
        (VOXELS, {"each": lambda n: {"PixelSpacing": [0.2, 0.2] if n else None}}),
    ],
    ids=range(10),
)
def test_what_a_series_states_about_its_pixels(tmp_path, stored, fields):
    write_slices(tmp_path, stored, **fields)
    assert_is_the_scan(read_volume(tmp_path))


@pytest.mark.parametrize("stated", [uid.ImplicitVRLittleEndian, uid.JPEGLosslessSV1, "1.2.3.999"])
@pytest.mark.filterwarnings("ignore:Expected implicit VR")
def test_a_wrong_transfer_syntax(tmp_path, stated):
    true = uid.ExplicitVRLittleEndian
    for path in write_slices(tmp_path, VOXELS):
        old, new = (struct.pack("<H", len(name)) + name.encode() for name in (true + "\0", stated))
        path.write_bytes(path.read_bytes().replace(old, new))
        assert pydicom.dcmread(path).file_meta.TransferSyntaxUID == stated
    assert_is_the_scan(read_volume(tmp_path))


def test_slice_locations_overrule_the_thickness(tmp_path):
    def each(n):
        return {"SliceLocation": f"{5 - n / 5:.1f}", "InstanceNumber": n, "SliceThickness": 1}

    write_slices(tmp_path, VOXELS, np.zeros(8), each=each)
    assert_is_the_scan(read_volume(tmp_path))


def test_two_series_under_one_uid_are_not_interleaved(tmp_path):
    write_slices(tmp_path, VOXELS, SeriesNumber=1)
    write_slices(tmp_path, VOXELS, 0.1 + 0.2 * np.arange(8), "Z", SeriesNumber=2)
    assert_is_the_scan(read_volume(tmp_path, series=1))


def test_slices_that_are_left_out_are_named_with_the_reason(tmp_path):
    files = write_slices(
        tmp_path, VOXELS, each=lambda n: {"PixelSpacing": [0.3, 0.3]} if n == 7 else {}
    )
    files[0].write_bytes(b"")
    files[1].write_bytes(files[1].read_bytes()[:400])
    assert read_volume(tmp_path).notes == (
        "I0 was left out because it is damaged or cannot be read. "
        "In all, 2 files were left out for this reason.",
        "I259 was left out because it has another pixel size.",
    )


def test_the_device_and_the_date_of_a_series(tmp_path):
    stated = {"StationName": "Room 1", "DeviceSerialNumber": "77", "SoftwareVersions": ["2", "b"]}
    write_slices(tmp_path, VOXELS, SeriesDate="20200131", StudyDate="20200130", **stated)
    volume = read_volume(tmp_path)
    assert (volume.station, volume.software, volume.date) == ("Room 1 77", "2 b", "2020-01-30")


def test_inventory_lists_problems_and_no_patient(tmp_path):
    write_slices(tmp_path / "scan", VOXELS)
    write(tmp_path / "chest", VOXELS[0], ImagerPixelSpacing=[0.14, 0.14], SeriesInstanceUID="1.8")
    (tmp_path / "broken.dcm").write_bytes(b"no")
    text = "\n".join(inventory(tmp_path))
    for part in (
        "6 x 5 x 8 voxels of 0.2 x 0.2 x 0.2 mm",
        "Maker",
        "0.14 mm",
        "Problem with broken",
    ):
        assert part in text
    assert dicom_files.PATIENT[:6] not in text


def markups(system, position):
    points = [{"position": position}, {"position": [0, 0, 0], "positionStatus": "preview"}]
    return json.dumps({"markups": [{"coordinateSystem": system, "controlPoints": points}]})


@pytest.mark.parametrize(
    "text",
    [
        '# CoordinateSystem = 0\r\n# columns = id,x,y,z,label\r\n1,10,20,30,"a, b"\r\n',
        "# CoordinateSystem = LPS\n# columns = label,z,y,x\na,30,-20,-10\n",
        "label,r,a,s,defined\nF-1,10,20,30,1\nF-2,0,0,0,0\n",
        "label;l;p;s\nF-1;-10,0;-20;30\n;;;\n",
        markups("LPS", [-1, -2, 3]).replace('"coord', '"coordinateUnits": "cm", "coord'),
        markups("LPS", [-10, -20, 30]),
        markups("RAS", [10, 20, 30]),
    ],
)
def test_markups_in_either_frame_reach_one_point(tmp_path, text):
    (tmp_path / "a").write_text(text)
    assert read_points(tmp_path / "a")[0].tolist() == [[-10, -20, 30]]
