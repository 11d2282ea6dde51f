import bz2
import gzip
import pickle
import struct
import tempfile
import tracemalloc
import zlib

import numpy as np
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from dicom_files import write
from itk_images import to_itk
from xraycad import Grid, InputError, Radiograph, Volume, read_radiograph, read_volume
from xraycad.imaging.formats import itk_files, raw_voxels
from xraycad.imaging.formats.discovery import companions
from xraycad.imaging.formats.itk_files import nrrd_bytes
from xraycad.imaging.volume_files import read_mask, volume_bytes

VOXELS = np.arange(-60, 60, dtype="<i2").reshape(4, 5, 6)
GRID = Grid.aligned(VOXELS.shape, (0.2, 0.3, 0.4), (1, 2, 3))
OBLIQUE = Grid.from_axes(
    VOXELS.shape, Rotation.from_rotvec([0.3, -1, 2]).apply(np.diag([0.4, 0.3, 0.2])), (5, -7, 9)
)
AXES = "space directions: (0.2,0,0) (0,0.3,0) (0,0,0.4)\nspace origin: (1,2,3)\n"
RAW = VOXELS.tobytes()


def nrrd(lines="encoding: raw\n", data=RAW, axes=AXES, sizes="6 5 4", endian="little"):
    head = f"NRRD0005\ntype: short\ndimension: 3\nspace: LPS\nsizes: {sizes}\nendian: {endian}\n"
    return f"{head}{axes}{lines}\n".encode() + data


def metaimage(lines="", data=RAW, spacing="0.2 0.3 0.4", offset="1 2 3", file="LOCAL"):
    head = f"NDims = 3\nDimSize = 6 5 4\nElementType = MET_SHORT\nElementSpacing = {spacing}\n"
    return f"{head}Offset = {offset}\n{lines}ElementDataFile = {file}\n".encode() + data


def nifti(tmp_path, *patches, grid=GRID):
    """Each patch is a struct layout, an offset and values."""
    sitk.WriteImage(to_itk(VOXELS, grid), path := tmp_path / "a.nii")
    content = bytearray(path.read_bytes())
    for layout, offset, *values in patches:
        struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def assert_is_the_scan(volume, grid=GRID):
    assert volume.grid.kji_to_lps == pytest.approx(grid.kji_to_lps, abs=1e-5)
    assert np.array_equal(volume.cropped(np.s_[1:3, 2:5, 1:4]).voxels, VOXELS[1:3, 2:5, 1:4])
    assert np.array_equal(volume.voxels, VOXELS)


SAME_SCAN = {
    "two gzip streams": nrrd("encoding: gz\n", gzip.compress(RAW[:77]) + gzip.compress(RAW[77:])),
    "big endian": nrrd(data=VOXELS.byteswap().tobytes(), endian="big"),
    "byte skip": nrrd("encoding: gzip\nbyte skip: 3\n", gzip.compress(b"abc" + RAW)),
    "voxels at the end": nrrd("encoding: raw\nbyte skip: -1\n", b"abc" + RAW),
    "Windows line ends": nrrd(data=b"").replace(b"\n", b"\r\n") + RAW,
    "text": nrrd("encoding: ascii\n", " ".join(map(str, VOXELS.ravel())).encode()),
    "microns": nrrd(
        axes="space directions: (200,0,0) (0,300,0) (0,0,400)\nspace origin: (1000,2000,3000)\n"
        'space units: "microns" "um" "µm"\n'
    ),
    "zlib": metaimage("CompressedData = True\n", zlib.compress(RAW)),
    "MSB": metaimage("ElementByteOrderMSB = True\n", VOXELS.byteswap().tobytes()),
    "decimal commas": metaimage(spacing="0,2 0,3 0,4"),
    "cm": metaimage("DistanceUnits = cm\n", spacing=".02 .03 .04", offset=".1 .2 .3"),
    "rescaled": metaimage(
        "ElementToIntensityFunctionSlope = 0.5\nElementToIntensityFunctionOffset = -10\n",
        (2 * VOXELS + 20).tobytes(),
    ),
}


@pytest.mark.parametrize("case", SAME_SCAN)
def test_every_spelling_of_a_scan_under_a_misleading_name(tmp_path, case):
    (path := tmp_path / "a.nii.gz").write_bytes(SAME_SCAN[case])
    assert_is_the_scan(read_volume(path))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (nrrd(axes=AXES + 'space units: "ell" "ell" "ell"\n'), "unknown unit 'ell'"),
        (metaimage(spacing="0.2 0.3 n/a"), "no voxel size"),
        (metaimage(file="gone.raw"), "gone.raw, which is missing"),
        (nrrd(data=RAW[:-2]), "is incomplete"),
        (nrrd("encoding: gzip\n", gzip.compress(RAW)[:-20]), "is incomplete"),
        (nrrd("encoding: gzip\n", gzip.compress(RAW, 0).replace(RAW[:4], b"oops")), "damaged"),
        (nrrd("encoding: bzip2\n", bz2.compress(RAW)[:20]), "Cannot read"),
    ],
    ids=range(7),
)
def test_a_faulty_file_is_refused_even_if_only_its_start_is_needed(tmp_path, content, cause):
    (path := tmp_path / "a.nrrd").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_volume(path).cropped(np.s_[0:2, 0:2, 0:2])


@pytest.mark.parametrize("codes", [(1, 0), (0, 2), (1, 1), (2, 2)])
@pytest.mark.parametrize("mirror", [1, -1])
def test_a_qform_or_an_sform_places_a_scan_as_itk_wrote_it(tmp_path, codes, mirror):
    grid = OBLIQUE.moved(np.diag([mirror, 1, 1, 1]))
    volume = read_volume(nifti(tmp_path, ("<2h", 252, *codes), grid=grid))
    assert_is_the_scan(volume, grid)
    assert not volume.review_reasons


def test_nifti_shear_units_scaling_and_compression_under_a_wrong_name(tmp_path):
    sheared = read_volume(nifti(tmp_path, ("<2h", 252, 0, 2), ("<f", 304, -0.01)))
    assert sheared.grid.to_lps([3, 0, 0]) == pytest.approx([1, 2.03, 4.2])
    assert read_volume(nifti(tmp_path, ("B", 123, 3))).grid.to_lps([1, 1, 1]) == pytest.approx(
        [0.0012, 0.0023, 0.0034]
    )
    assert np.array_equal(read_volume(nifti(tmp_path, ("<2f", 112, 2, 5))).voxels, 2 * VOXELS + 5)
    path = nifti(tmp_path, ("<2f", 112, np.nan, np.nan))
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert_is_the_scan(read_volume(path))


def test_a_nifti_header_that_contradicts_itself_is_reviewed(tmp_path):
    volume = read_volume(nifti(tmp_path, ("<2h", 252, 1, 2), ("<f", 268, 40)))
    assert_is_the_scan(volume)
    assert "qform and sform" in volume.review_reasons[0]
    path = nifti(tmp_path, ("<f", 280, -1))
    assert_is_the_scan(read_volume(path))
    assert "two voxel sizes" in read_volume(path).review_reasons[0]
    assert not read_volume(path, voxel_size_mm=0.2).review_reasons


@pytest.mark.parametrize("encoding", ["raw", "gzip"])
def test_a_box_of_a_large_scan_or_mask_needs_little_memory(tmp_path, encoding):
    plane = np.zeros((512, 512), "<i2")
    pack = bytes if encoding == "raw" else lambda data: gzip.compress(data, 1)
    blank = pack(plane.tobytes())
    plane[7:9, 300:303] = 1
    with (path := tmp_path / "a.nrrd").open("wb") as file:  # 200 MB
        file.write(nrrd(f"encoding: {encoding}\n", b"", sizes="512 512 400"))
        for k in range(400):
            if 300 <= k < 340:
                file.write(pack(plane.tobytes()))
            elif encoding == "gzip" or k == 399:
                file.write(blank)
            else:
                file.seek(len(blank), 1)
    tracemalloc.start()
    volume = read_volume(path)
    sums = [volume.cropped(np.s_[k : k + 20, 0:20, 290:310]).voxels.sum() for k in (290, 335)]
    assert read_mask(path).voxels.sum() == 240
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert sums == [60, 30]
    assert peak < 100e6
    assert pickle.loads(pickle.dumps(volume)).grid.shape == (400, 512, 512)


def test_later_reads_resume_within_a_compressed_stream(tmp_path, monkeypatch):
    monkeypatch.setattr(raw_voxels, "_CHUNK_BYTES", 7)
    (path := tmp_path / "a").write_bytes(nrrd_bytes(VOXELS, GRID))
    volume = read_volume(path)
    for k in (1, 2, 0):
        assert np.array_equal(volume.source[k : k + 2, 1:3, 0:6], VOXELS[k : k + 2, 1:3])


def test_a_lack_of_memory_is_not_called_damage(tmp_path):
    (path := tmp_path / "a").write_bytes(nrrd(sizes="1000000 1000000 100000"))
    with pytest.raises(InputError, match="not enough memory"):
        read_volume(path).voxels  # noqa: B018


def test_nrrd_is_written_without_a_file_and_itk_reads_it(tmp_path, monkeypatch):
    stated = {"scanner": "牙 A\\n", "station": "Room 1", "software": "2\n1", "date": "2020-01-31"}
    volume = Volume(VOXELS.astype(">f4"), OBLIQUE, source_fingerprint="abc", **stated)
    monkeypatch.setattr(tempfile, "mkdtemp", None)
    (path := tmp_path / "a.nrrd").write_bytes(content := volume_bytes(volume))
    assert content.partition(b"\n\n")[2][4:8] == bytes(4)  # gzip's time stamp
    image = sitk.ReadImage(path)
    assert np.array_equal(sitk.GetArrayFromImage(image), VOXELS)
    assert image.TransformIndexToPhysicalPoint([5, 4, 3]) == pytest.approx(
        OBLIQUE.to_lps([3, 4, 5])
    )
    assert vars(read_volume(path)).items() >= (stated | {"source_fingerprint": "abc"}).items()


@pytest.mark.parametrize("case", ["microns", "text", "zlib"])
def test_itk_gets_no_path_with_a_windows_users_name(tmp_path, monkeypatch, case):
    (home := tmp_path / "张伟").mkdir()
    (home / "a").write_bytes(SAME_SCAN[case])
    monkeypatch.setattr(tempfile, "tempdir", str(home))
    monkeypatch.setattr(itk_files, "ITK_OPENS_ANY_PATH", False)
    names, set_name = [], sitk.ImageFileReader.SetFileName
    monkeypatch.setattr(
        sitk.ImageFileReader, "SetFileName", lambda r, name: names.append(name) or set_name(r, name)
    )
    assert_is_the_scan(read_volume(home / "a"))
    assert {name.isascii() for name in names} == {True}


def test_companions_are_what_a_header_names(tmp_path):
    for k, plane in enumerate(VOXELS):
        (tmp_path / f"s {k:02}").write_bytes(plane.tobytes())
    (tmp_path / "all of it").write_bytes(RAW)
    slices = tuple(tmp_path / f"s {k:02}" for k in range(4))
    listed = "".join(f"{file.name}\n" for file in slices)
    for content, expected in [
        (metaimage(data=b"", file="all of it"), (tmp_path / "all of it",)),
        (metaimage(data=b"", file="s %02d 0 3 1"), slices),
        (nrrd(f"encoding: raw\ndata file: LIST\n{listed}", b"")[:-1], slices),
        (nrrd(), ()),
    ]:
        (path := tmp_path / "header").write_bytes(content)
        assert companions(path) == expected
        assert_is_the_scan(read_volume(path))
    assert companions(write(tmp_path / "a", VOXELS[0])) == (tmp_path,)
    assert companions(tmp_path / "absent") == companions(tmp_path) == ()


def test_a_cropped_volume_remembers_its_whole_grid():
    volume = Volume(VOXELS, GRID)
    part = volume.cropped(np.s_[1:4, 1:5, 1:6]).cropped(np.s_[1:3, 0:2, 0:2])
    assert part.whole_grid is volume.whole_grid is GRID
    resized = part.with_voxel_size(2)
    assert resized.whole_grid.to_lps([2, 1, 1]) == pytest.approx(resized.grid.to_lps([0, 0, 0]))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda _: read_volume(None), "must be a path"),
        (lambda _: read_radiograph(3), "must be a path"),
        (lambda path: read_mask([path]), "must be a path"),
        (lambda _: read_volume(""), "not a valid file name"),
        (lambda _: read_volume("x" * 5000), "too long"),
        (lambda path: read_volume(path, series=[1]), "series must be"),
        (lambda path: read_mask(path, ["a"]), "segment must be"),
        (lambda path: read_volume(path, voxel_size_mm="fine"), "voxel size"),
        (lambda path: read_volume(path, voxel_size_mm=[1, [2, 3]]), "voxel size"),
        (lambda _: Volume(None, GRID), "NumPy array"),
        (lambda _: Volume(VOXELS.tolist(), GRID), "NumPy array"),
        (lambda _: Volume(VOXELS, 0.3), "must be a Grid"),
        (lambda _: Volume(VOXELS[:2], GRID), "their grid"),
        (lambda _: Volume(VOXELS, GRID, None), "scanner must be"),
        (lambda _: Radiograph("a.dcm"), "NumPy array"),
        (lambda _: Radiograph(VOXELS[0] * 1j), "real numbers"),
        (lambda _: Radiograph(VOXELS[0], 0.2), "two positive numbers"),
        (lambda _: Radiograph(VOXELS[0]).with_pixel_size("0.2"), "one number"),
    ],
)
def test_wrong_arguments_are_named(tmp_path, call, cause):
    (path := tmp_path / "a").write_bytes(nrrd())
    with pytest.raises(InputError, match=cause):
        call(path)
