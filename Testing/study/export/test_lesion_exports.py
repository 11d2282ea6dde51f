"""A lesion's exports, as other programs read them."""

import csv
import json
import shutil
from dataclasses import replace

import highdicom
import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
from pydicom import Dataset, uid

from dicom_files import dataset, replace_bytes, write_jaw, write_slices
from dicom_peers import dciodvfy_errors, orthanc, report_items, run_program
from xraycad import InputError, Mask, OutputError, periapical, read_mask, read_volume
from xraycad.imaging.volume_files import volume_bytes

ALL = ["lesion.seg.dcm", "lesion.sr.dcm", "lesion.stl", "lesion.nii.gz"]
SHAPE = (20, 23, 27)  # frames of single bits then start in the middle of a byte
TIDY = {"PatientID": "007", "PatientSex": "F", "StudyDate": "20260304", "StudyTime": "101500"}
TIDY |= {"AccessionNumber": "A1", "StudyID": "1", "FrameOfReferenceUID": "1.2.3.9"}


def grey():
    return np.random.default_rng(0).integers(0, 2000, SHAPE).astype(np.int16)


def lump():
    """No flip or swap of the axes leaves it the same."""
    k, j, i = np.indices(SHAPE)
    return ((k - 9) ** 2 + (j - 10) ** 2 + (i - 15) ** 2 / 2 < 30) & ((k < 11) | (i < 17) | (j < 9))


def enhanced(folder):
    def group(**sequences):
        item = Dataset()
        for name, fields in sequences.items():
            setattr(item, name, [inner := Dataset()])
            inner.update(fields)
        return item

    file = dataset(grey()[::-1], SOPClassUID=uid.EnhancedCTImageStorage, Modality="CT", **TIDY)
    file.SharedFunctionalGroupsSequence = [
        group(PixelMeasuresSequence={"PixelSpacing": [0.2, 0.3]})
    ]
    file.PerFrameFunctionalGroupsSequence = [
        group(
            PlanePositionSequence={"ImagePositionPatient": [5, 6, -n / 4]},
            PlaneOrientationSequence={"ImageOrientationPatient": [1, 0, 0, 0, 1, 0]},
        )
        for n in range(SHAPE[0])
    ]
    folder.mkdir()
    file.save_as(folder / "scan.dcm", enforce_file_format=True)


def changed(folder, change, **fields):
    for path in write_slices(folder, grey(), **TIDY | fields):
        change(file := pydicom.dcmread(path))
        file.save_as(path)


def without(*keywords):
    def change(file):
        for keyword in keywords:
            delattr(file, keyword)

    return change


def garbled(folder):
    paths = write_slices(folder, grey(), **TIDY | {"PatientSex": "MALE", "StudyTime": "101500"})
    replace_bytes(paths, b"101500", b"10:15 ")
    replace_bytes(paths, b"19510203", b"unknown ")


def undeclared(folder):
    replace_bytes(write_slices(folder, grey(), **TIDY), b"Secret", "Müler".encode())


def at(position):
    return lambda file: setattr(
        file, "ImagePositionPatient", position(file.ImagePositionPatient[2])
    )


SOURCES = {
    "tidy": lambda folder: write_slices(folder, grey(), **TIDY),
    "no patient": lambda folder: changed(folder, without(*TIDY, "PatientName", "PatientBirthDate")),
    "garbled": garbled,
    "chinese": lambda folder: write_slices(
        folder, grey(), **TIDY, SpecificCharacterSet="GB18030", PatientName="王^小明"
    ),
    "undeclared characters": undeclared,
    "enhanced": enhanced,
    "gap": lambda folder: write_slices(
        folder, np.delete(grey(), 8, 0), np.delete(0.2 * np.arange(20), 8), **TIDY
    ),
    "tilt": lambda folder: changed(folder, at(lambda z: [0, round(0.3 * z, 4), z])),
    "sagittal": lambda folder: changed(
        folder, at(lambda z: [z, 7, 3]), ImageOrientationPatient=[0, 1, 0, 0, 0, -1]
    ),
    "a series for each slice": lambda folder: write_slices(
        folder, grey(), each=lambda n: {"SeriesInstanceUID": f"1.2.3.4.{n + 1}"}, **TIDY
    ),
    "no positions": lambda folder: changed(
        folder,
        without("ImagePositionPatient"),
        each=lambda n: {"InstanceNumber": n + 1},
        SliceThickness=0.2,
    ),
    "private class": lambda folder: write_slices(folder, grey(), SOPClassUID="1.2.3.77", **TIDY),
}


def exported(folder, kind="tidy", **options):
    SOURCES[kind](folder / "scan")
    scan = read_volume(folder / "scan", **options)
    lesion = periapical.measure(scan, Mask(lump(), scan.grid))
    return scan, lesion, periapical.export(lesion, folder / "out")


def mesh_of(path):
    triangles = np.frombuffer(path.read_bytes()[84:], [("values", "<f4", 12), ("", "<u2")])
    return triangles["values"][:, 3:].reshape(-1, 3, 3).astype(float)


@pytest.fixture(scope="module")
def pacs(tmp_path_factory):
    with orthanc(tmp_path_factory.mktemp("orthanc")) as call:
        yield call


@pytest.mark.parametrize("kind", SOURCES)
def test_the_objects_are_valid_and_a_pacs_files_them_under_the_source(tmp_path, pacs, kind):
    _, _, (segmentation, report, *_) = exported(tmp_path, kind)
    if kind != "undeclared characters":  # which are copied as they are
        assert dciodvfy_errors(segmentation) == dciodvfy_errors(report) == []
    source = pacs("instances", min((tmp_path / "scan").iterdir()).read_bytes())
    for path in (segmentation, report):
        stored = pacs("instances", path.read_bytes())
        assert (stored["Status"], stored["ParentStudy"]) == ("Success", source["ParentStudy"])
        names = [pacs(f"instances/{one['ID']}/simplified-tags") for one in (stored, source)]
        assert names[0]["PatientName"] == names[1].get("PatientName", "")


@pytest.mark.parametrize("kind", SOURCES)
def test_every_format_holds_the_same_voxels_in_the_same_place(tmp_path, kind):
    scan, lesion, (segmentation, report, mesh, nifti) = exported(tmp_path, kind)
    for path in (segmentation, nifti):
        assert (read_mask(path).on(scan.grid).voxels == lump()).all()
        assert read_mask(path).volume_mm3 == pytest.approx(lesion.volume_mm3)
    image = nibabel.load(nifti)
    assert (lump() == image.get_fdata().T).all()
    centre_lps = scan.grid.to_lps(centre_kji := np.argwhere(lump()).mean(axis=0))
    assert (image.affine @ [*centre_kji[::-1], 1])[:3] * [-1, -1, 1] == pytest.approx(
        centre_lps, abs=1e-4
    )
    corners = mesh_of(mesh)
    volumes = np.linalg.det(corners) / 6
    assert volumes.sum() == pytest.approx(lesion.volume_mm3, rel=1e-3)
    assert volumes @ corners.sum(axis=1) / 4 / volumes.sum() == pytest.approx(centre_lps, abs=0.02)
    assert report_items(report)[0]["Volume"] == pytest.approx(lesion.volume_mm3)


@pytest.mark.parametrize("kind", ["tidy", "enhanced", "gap", "tilt", "a series for each slice"])
def test_each_frame_refers_to_the_slice_on_which_it_was_drawn(tmp_path, kind):
    _, _, (path, *_) = exported(tmp_path, kind)
    files = {f.SOPInstanceUID: f for f in map(pydicom.dcmread, (tmp_path / "scan").iterdir())}
    made, interpolated = pydicom.dcmread(path), 0
    for pixels, groups in zip(made.pixel_array, made.PerFrameFunctionalGroupsSequence, strict=True):
        item, *others = groups.DerivationImageSequence[0].SourceImageSequence
        file = files[item.ReferencedSOPInstanceUID]
        assert item.ReferencedSOPClassUID == file.SOPClassUID
        shown = file.pixel_array.reshape(-1, *SHAPE[1:])[item.get("ReferencedFrameNumber", 1) - 1]
        (k,) = np.flatnonzero((grey() == shown).all(axis=(1, 2)))
        assert (pixels == lump()[k + len(others)]).all()
        interpolated += item.SpatialLocationsPreserved == "NO"
    assert interpolated == (kind == "gap")
    listed = {
        (series.SeriesInstanceUID, item.ReferencedSOPInstanceUID)
        for series in made.ReferencedSeriesSequence
        for item in series.ReferencedInstanceSequence
    }
    assert listed == {(file.SeriesInstanceUID, name) for name, file in files.items()}


@pytest.mark.parametrize("kind", ["tidy", "enhanced", "gap", "sagittal"])
def test_dcmqi_and_itk_read_the_same_voxels_and_numbers(tmp_path, kind):
    scan, lesion, (segmentation, report, _, nifti) = exported(tmp_path, kind)
    words = "--inputDICOM", segmentation, "--outputDirectory", tmp_path, "-p", "read"
    run_program("segimage2itkimage", *words)
    for path in (tmp_path / "read-1.nrrd", nifti):
        image = sitk.ReadImage(path)
        indices = np.argwhere(sitk.GetArrayFromImage(image))[:, ::-1].tolist()
        kji = scan.grid.to_kji(list(map(image.TransformIndexToPhysicalPoint, indices)))
        assert sorted((kji.round(2) + 0).tolist()) == np.argwhere(lump()).tolist()
    run_program("tid1500reader", "--inputDICOM", report, "--outputMetadata", tmp_path / "a.json")
    (group,) = json.loads((tmp_path / "a.json").read_text())["Measurements"]
    values = {item["quantity"]["CodeMeaning"]: item for item in group["measurementItems"]}
    assert float(values["Volume"]["value"]) == pytest.approx(lesion.volume_mm3)
    assert values["Volume"]["units"]["CodeValue"] == "mm3"
    assert float(values["Long axis"]["value"]) == pytest.approx(lesion.diameter_mm)
    assert group["SourceSeriesForImageSegmentation"] == "1.2.3.4"
    assert group["segmentationSOPInstanceUID"] == pydicom.dcmread(segmentation).SOPInstanceUID


def test_a_corrected_voxel_size_changes_the_numbers_but_not_the_place_on_the_source(tmp_path):
    scan, lesion, (segmentation, report, *_) = exported(tmp_path, voxel_size_mm=0.4)
    as_stated = read_volume(tmp_path / "scan")
    assert (read_mask(segmentation).on(as_stated.grid).voxels == lump()).all()
    assert periapical.measure(scan, segmentation).volume_mm3 == pytest.approx(lesion.volume_mm3)
    (items,) = report_items(report)
    assert items["Volume"] == pytest.approx(lump().sum() * 0.4**3)
    assert "voxel size was corrected" in items["Comment"]


@pytest.fixture(scope="module")
def jaw_series(jaw, tmp_path_factory):
    return write_jaw(tmp_path_factory.mktemp("jaw"), jaw, **TIDY)


def test_every_file_states_its_status_and_model_and_a_review_has_no_class(jaw_series, tmp_path):
    lesion = periapical.segment(*jaw_series, model="demo")
    doubtful = replace(lesion, segmentation_reasons=("Check the root.",))
    uids = set()
    for one, status in ((lesion, "ok"), (doubtful, "review")):
        files = periapical.export(one, tmp_path / status)
        assert dciodvfy_errors(files[0]) == dciodvfy_errors(files[1]) == []
        (items,), made = report_items(files[1]), highdicom.seg.segread(files[0])
        assert (items["Status"], items["Model"]) == (status, lesion.diagnosis.model.identity)
        for text in (items["Comment"], made.ImageComments):
            assert all(part in text for part in ("Research software", status, items["Model"]))
        for text in (files[2].read_bytes()[:80], nibabel.load(files[3]).header["descrip"].item()):
            assert f"research software, status {status}, model demo".encode() in text
        uids |= {pydicom.dcmread(file).SOPInstanceUID for file in files[:2]}
    assert report_items(tmp_path / "ok" / ALL[1])[0]["Predicted class"] == lesion.diagnosis.name
    assert "Check the root." in items["Comment"]
    assert not [name for name in items if "class" in name or "cyst" in name or "index" in name]
    assert len(uids) == 4
    again = periapical.export(lesion, tmp_path / "again", "dicom")
    assert {pydicom.dcmread(file).SOPInstanceUID for file in again} < uids


def test_the_command_exports_with_the_result_and_takes_its_segmentation_back(
    run, jaw_series, tmp_path
):
    scan, centre = jaw_series
    words = "periapical", "segment", scan, f"--center={','.join(map(str, centre))}"
    run(*words, "--export", "dicom, STL,nifti", "--out", tmp_path / "a")
    run(*words[:3], "--mask", tmp_path / "a" / ALL[0], "--out", tmp_path / "b")
    first, second = (json.loads((tmp_path / n / "result.json").read_text()) for n in "ab")
    assert first["features"] == second["features"]
    run(*words, "--k", 2, "--export", "stl", "--out", tmp_path / "a")
    smaller_mm3 = json.loads((tmp_path / "a/result.json").read_text())["volume_mm3"]
    assert smaller_mm3 < first["volume_mm3"]
    for name in (ALL[0], ALL[3]):  # the other formats are brought up to date
        assert read_mask(tmp_path / "a" / name).volume_mm3 == pytest.approx(smaller_mm3, 1e-3)
    assert "dicom, stl, nifti" in run(*words, "--export", "obj", "--out", tmp_path / "c", status=2)


def test_a_source_that_cannot_be_referred_to_is_refused_before_anything_is_written(run, tmp_path):
    changed(tmp_path / "scan", without("StudyInstanceUID"))
    (tmp_path / "a.nrrd").write_bytes(volume_bytes(read_volume(tmp_path / "scan")))
    for name, message in (("a.nrrd", "not read from DICOM"), ("scan", "no Study Instance UID")):
        words = tmp_path / name, "--center=2,2,2", "--export", "dicom,stl", "--out", tmp_path / "b"
        assert message in run("periapical", "segment", *words, status=2)
    assert not (tmp_path / "b").exists()
    lesion = periapical.measure(scan := read_volume(tmp_path / "a.nrrd"), Mask(lump(), scan.grid))
    assert [file.name for file in periapical.export(lesion, tmp_path / "b")] == ALL[2:]


def test_a_folder_never_mixes_the_files_of_two_results(run, tmp_path):
    scan, _, files = exported(tmp_path)
    smaller = periapical.measure(scan, Mask(lump() & np.roll(lump(), 1, 0), scan.grid))
    files[3].unlink()
    assert periapical.export(smaller, tmp_path / "out", "stl") == files[:3]
    assert read_mask(files[0]).volume_mm3 == pytest.approx(smaller.volume_mm3)
    before = [file.read_bytes() for file in files[:3]]
    other = periapical.measure(scan, Mask(np.roll(lump(), -8, 2), scan.grid))
    with pytest.raises(OutputError, match="other input"):
        periapical.export(other, tmp_path / "out", "nifti")
    with pytest.raises(InputError, match="at least one"):
        periapical.export(other, tmp_path / "out", "")
    words = "periapical", "segment", tmp_path / "scan", "--mask", files[0], "--out"
    assert "other input" in run(*words, tmp_path / "out", status=2)
    assert [file.read_bytes() for file in files[:3]] == before
    run(*words, tmp_path / "command")
    with pytest.raises(OutputError, match="other input"):
        periapical.export(other, tmp_path / "command", "stl")


def test_an_export_that_a_run_reads_is_not_removed(run, tmp_path):
    _, _, files = exported(tmp_path)
    words = "periapical", "segment", tmp_path / "scan", "--out", tmp_path / "a", "--mask"
    run(*words, files[3], "--export", "dicom")
    assert "is an input" in run(*words, tmp_path / "a" / ALL[0], status=2)
    words = "periapical", "measure", tmp_path / "s.csv", "--jobs", 0, "--out", tmp_path / "b"
    (tmp_path / "s.csv").write_text(f"scan,mask\nscan,{files[3]}")
    run(*words, "--export", "nifti")
    (mask,) = tmp_path.glob("b/exports/*/*")
    (tmp_path / "s.csv").write_text(f"scan,mask\nscan,{mask}")
    run(*words)
    assert mask.exists()


@pytest.mark.parametrize("character_set", [None, "ISO_IR 100", "GBK", "ISO_IR 192"])
def test_a_name_and_an_id_keep_their_bytes(tmp_path, character_set):
    name = "Müler".encode()
    paths = write_slices(tmp_path / "scan", grey(), **TIDY, SpecificCharacterSet=character_set)
    replace_bytes(paths, b"Secret", name)
    replace_bytes(paths, b"007 ", b"12\\3")
    scan = read_volume(tmp_path / "scan")
    sides = {f"神经 {'of the lower jaw ' * 4}{side}": Mask(lump(), scan.grid) for side in "LR"}
    lesion = periapical.measure(scan, Mask(lump(), scan.grid)).with_anatomy(structures=sides)
    for path in periapical.export(lesion, tmp_path / "out", "dicom"):
        assert name + b"^Name" in path.read_bytes()
        assert b"12\\3" in path.read_bytes()
        assert pydicom.dcmread(path).get("SpecificCharacterSet") == character_set
    assert [key[-1] for key in report_items(path)[0] if "Distance" in key] == ["L", "R"]


def test_a_batch_exports_each_row_and_says_which_it_could_not(run, tmp_path):
    scan, lesion, files = exported(tmp_path)
    (tmp_path / "a.nrrd").write_bytes(volume_bytes(scan))
    shutil.copytree(tmp_path / "scan", copy := tmp_path / "other/scan")
    replace_bytes(list(copy.iterdir()), b"007 ", b"008 ")
    rows = [f"{name},out/{ALL[3]}" for name in ("scan", "other/scan", "a.nrrd", "absent")]
    (tmp_path / "s.csv").write_text("\n".join(["scan,mask", *rows]))
    words = "periapical", "measure", tmp_path / "s.csv", "--jobs", 0, "--out", tmp_path / "b"
    assert "1 of 4 cases were not exported as DICOM" in run(*words, "--export", "dicom,stl")
    with (tmp_path / "b/results.csv").open() as table:
        first, second, third, failed = csv.DictReader(table)
    for row, patient in ((first, "007"), (second, "008")):
        assert pydicom.dcmread(tmp_path / "b" / row["exports"] / ALL[1]).PatientID == patient
    (mesh,) = (tmp_path / "b" / third["exports"]).iterdir()
    assert mesh.read_bytes() == files[2].read_bytes()
    assert float(third["volume_mm3"]) == pytest.approx(lesion.volume_mm3)
    assert "not read from DICOM" in third["notes"]
    assert failed["exports"] == ""
    # A later run without the option loses nothing, not even the exports of a row that has gone.
    before = {file.read_bytes() for file in tmp_path.glob("b/exports/*/*")}
    (tmp_path / "s.csv").write_text("\n".join(["scan,mask", *rows[1:]]))
    assert "Its exports are now in earlier/exports-" in run(*words)
    current, earlier = (list(tmp_path.glob(f"b/{n}*/*/*.*")) for n in ("exports", "earlier/e"))
    assert {file.read_bytes() for file in current + earlier} == before
    assert {pydicom.dcmread(file).PatientID for file in earlier} == {"007"}
