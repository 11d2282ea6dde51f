import struct
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK as sitk
import slicer
import vtk
from PIL import Image
from pydicom.data import get_testdata_file

import xraycad
from dicom_files import write, write_slices
from itk_images import to_itk
from lesion_cases import sarcoma_rows
from slicer_host.mrml import load_scene, load_volume, save_scene
from slicer_user import erase_first_half
from xraycad import InputError, periapical, pneumo, scene
from xraycad.imaging.radiograph_files import read_lung_mask
from xraycad.imaging.volume import Mask
from xraycad.imaging.volume_files import mask_bytes, volume_bytes
from xraycad.scene import tables


@pytest.fixture
def lesions(app):
    return slicer.util.getModuleLogic("PeriapicalCAD")


@pytest.fixture
def chests(app):
    return slicer.util.getModuleLogic("PneumoCAD")


def points_node(clicks):
    return scene.geometry.add_points("P", clicks.points_lps, ("", "", ""))


def test_real_scans_give_the_commands_numbers(lesions, data):
    for scan, _, clicks in sarcoma_rows(data):
        result = lesions.segment(load_volume(scan), points_node(clicks))
        expected = periapical.segment_from_seeds(xraycad.read_volume(scan), clicks)
        assert result.volume_mm3 == pytest.approx(expected.volume_mm3, rel=1e-4)
        assert result.features == pytest.approx(expected.features, rel=1e-3, abs=1e-3)
        slicer.mrmlScene.Clear()


def test_the_segment_and_table_hold_the_result(lesions, jaw):
    result = lesions.segment(*lesions.loadSample())
    node = result.segmentationNode
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(node, result.segmentID, result.volumeNode)
    assert np.array_equal(
        voxels,
        periapical.segment_from_seeds(jaw.volume, jaw.clicks).mask.on(jaw.volume.grid).voxels,
    )
    assert tables.rows_of(node)[0]["Volume (mm3)"] == result.volume_mm3
    assert node.GetClosedSurfaceInternalRepresentation(result.segmentID).GetNumberOfPoints() > 100
    assert "Mass" in node.GetSegmentation().GetSegment(result.segmentID).GetTerminology()


def test_rigid_transforms_change_nothing(lesions, rigid):
    volume, points = lesions.loadSample()
    still = lesions.segment(volume, points)
    for node in (volume, points):
        node.SetAndObserveTransformNodeID(rigid.GetID())
    points.HardenTransform()
    moved = lesions.segment(volume, points)
    assert moved.volume_mm3 == pytest.approx(still.volume_mm3, rel=1e-3)
    measured = lesions.measure(volume, moved.segmentationNode, moved.segmentID)
    assert measured.features == pytest.approx(moved.features)


def test_a_warping_transform_is_refused(lesions):
    volume, points = lesions.loadSample()
    warp = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLTransformNode")
    warp.SetAndObserveTransformToParent(vtk.vtkThinPlateSplineTransform())
    volume.SetAndObserveTransformNodeID(warp.GetID())
    with pytest.raises(InputError, match="harden"):
        lesions.segment(volume, points)


def test_a_second_run_replaces_the_first_unless_that_was_edited(lesions):
    nodes = lesions.loadSample()
    first, second = lesions.segment(*nodes), lesions.segment(*nodes, k=2)
    assert first.segmentID == second.segmentID
    left_mm3 = erase_first_half(first.segmentationNode, first.segmentID)
    assert lesions.segment(*nodes).segmentID != first.segmentID
    measured = lesions.measure(nodes[0], first.segmentationNode, first.segmentID)
    assert measured.volume_mm3 == pytest.approx(left_mm3)


def test_slices_of_1_mm_that_slicer_made_up_need_a_review(lesions, jaw, tmp_path):
    fields = {"SOPClassUID": pydicom.uid.CTImageStorage, "Modality": "CT", "SliceThickness": 0.3}
    volume = load_volume(
        write(tmp_path / "a.dcm", jaw.volume.voxels, PixelSpacing=[0.3, 0.3], **fields)
    )
    points = points_node(periapical.Seeds.of((15, 15, 50), 2, 12))
    assert "exactly 1 mm" in lesions.segment(volume, points).reasons[0]
    assert "exactly 1 mm" not in str(lesions.segment(volume, points, spacingChecked=True))


def test_a_series_loaded_by_slicer(lesions, jaw, tmp_path):
    files = write_slices(tmp_path, jaw.volume.voxels, 0.3 * np.arange(100), PixelSpacing=[0.3, 0.3])
    files = [file.rename(tmp_path / f"{n:03}.dcm") for n, file in enumerate(files)]
    clicks = jaw.clicks.perturbed(-jaw.volume.grid.to_lps([0, 0, 0]), 1, 1)
    result = lesions.segment(load_volume(files[0], single_file=False), points_node(clicks))
    assert result.features == pytest.approx(
        periapical.segment_from_seeds(jaw.volume, jaw.clicks).features
    )
    assert result.scan.scanner == "Maker"


def test_a_scans_device_and_date_are_the_commands_also_from_a_saved_scene(app, jaw, tmp_path):
    def provenance(scan):
        return scan.scanner, scan.station, scan.software, scan.date, scan.source_fingerprint

    stated = {"StationName": "Room 1", "SoftwareVersions": ["2", "b"], "StudyDate": "20200131"}
    files = write_slices(tmp_path / "a", jaw.volume.voxels[:3], **stated)
    first, *_ = [file.rename(file.with_name(f"{n}.dcm")) for n, file in enumerate(files)]
    series = xraycad.read_volume(first)
    (tmp_path / "b.nrrd").write_bytes(volume_bytes(replace(series, source_fingerprint="abc")))
    nodes = [load_volume(first, single_file=False)]
    nodes += [load_volume(tmp_path / "b.nrrd"), scene.volumes.add_volume(series, "c")]
    for node in nodes:
        scene.volumes.volume_of(node)
    save_scene(tmp_path / "a.mrb")
    load_scene(tmp_path / "a.mrb")
    nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
    assert [provenance(scene.volumes.volume_of(node)) for node in nodes] == [
        ("Maker", "Room 1", "2 b", "2020-01-31", source) for source in ("", "abc", "")
    ]


def test_two_voxel_sizes_need_a_review_until_the_size_is_confirmed(app, jaw, tmp_path):
    sitk.WriteImage(to_itk(jaw.volume.voxels, jaw.volume.grid), path := tmp_path / "a.nii")
    assert not scene.volumes.volume_of(load_volume(path)).review_reasons
    content = bytearray(path.read_bytes())
    struct.pack_into("<f", content, 280, -0.9)  # the first element of the sform
    (tmp_path / "b.nii").write_bytes(content)
    node = load_volume(tmp_path / "b.nii")
    assert "two voxel sizes" in " ".join(scene.volumes.volume_of(node).review_reasons)
    assert not scene.volumes.volume_of(node, spacing_checked=True).review_reasons
    save_scene(tmp_path / "a.mrb")
    load_scene(tmp_path / "a.mrb")
    assert "two voxel sizes" in " ".join(
        scene.volumes.volume_of(slicer.util.getNode("b")).review_reasons
    )


def test_a_unit_that_slicer_ignores_is_not_taken_for_mm(app, jaw, tmp_path):
    content = volume_bytes(jaw.volume).replace(b"kinds:", b'space units: "cm" "cm" "cm"\nkinds:')
    (tmp_path / "a.nrrd").write_bytes(content)
    node = load_volume(tmp_path / "a.nrrd")
    with pytest.raises(InputError, match="pixels of 3 mm"):
        scene.volumes.volume_of(node)
    node.SetSpacing(3, 3, 3)
    assert scene.volumes.volume_of(node).grid.voxel_mm3 == pytest.approx(27)


def test_slicer_opens_our_mask_on_the_whole_scan_with_its_terminology(app, tmp_path):
    grid = xraycad.Grid.from_axes(
        (20, 30, 40), [[0.6, 0, 0], [0, 0, -0.3], [0, 0.2, 0]], [5, -7, 9]
    )
    part = Mask(np.ones((2, 3, 4), bool), grid.cropped(np.s_[3:5, 10:13, 30:34]))
    (path := tmp_path / "a.seg.nrrd").write_bytes(mask_bytes(part, "Cyst", grid))
    node = slicer.modules.segmentations.logic().LoadSegmentationFromFile(str(path))
    (segment_id,) = scene.segments.segment_ids(node)
    assert node.GetSegmentation().GetSegment(segment_id).GetTerminology() == scene.segments.MASS
    labels = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLabelMapVolumeNode")
    slicer.vtkSlicerSegmentationsModuleLogic.ExportAllSegmentsToLabelmapNode(
        node, labels, slicer.vtkSegmentation.EXTENT_REFERENCE_GEOMETRY
    )
    assert scene.geometry.grid_of(labels).kji_to_lps == pytest.approx(grid.kji_to_lps)
    assert np.array_equal(slicer.util.arrayFromVolume(labels), part.on(grid).voxels)


def test_lungs_that_slicer_saved_are_read_back(chests, chest, tmp_path):
    node = chests.screen(chests.loadSample()).segmentationNode
    node.GetSegmentation().SeparateSegmentLabelmap(scene.segments.segment_ids(node)[2])
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetFileName(str(tmp_path / "a.seg.nrrd"))
    storage.SetCropToMinimumExtent(True)
    assert storage.WriteData(node)
    expected = pneumo.screen(chest.radiograph).zone_image
    assert np.array_equal(read_lung_mask(tmp_path / "a.seg.nrrd"), expected)


def test_wrong_nodes_are_named(lesions, chests):
    volume, points = lesions.loadSample()
    points.RemoveNthControlPoint(2)
    with pytest.raises(InputError, match="three points"):
        lesions.segment(volume, points)
    with pytest.raises(InputError, match="Choose a scan"):
        lesions.segment(None, points)
    with pytest.raises(InputError, match="several slices"):
        chests.screen(volume)


def test_a_real_radiograph_gives_its_files_numbers_also_from_a_saved_scene(chests, tmp_path):
    path = Path(get_testdata_file("RG1_UNCI.dcm"))
    expected = pneumo.screen(path, model="demo")
    assert chests.screen(load_volume(path), model="demo").features == pytest.approx(
        expected.features, rel=1e-3, abs=1e-5
    )
    save_scene(tmp_path / "a.mrb")
    load_scene(tmp_path / "a.mrb")
    again = chests.screen(slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")[0], model="demo")
    assert again.score == pytest.approx(expected.score, abs=1e-4)
    film = scene.radiographs.radiograph_of(again.volumeNode)
    assert (film.station, film.software) == ("THORAVISION 92.00.003", "Version 3.3.1")
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize(
    "tags",
    [
        {"PixelSpacing": [0.3, 0.3]},
        {"PixelSpacing": [0.3, 0.3], "ImagerPixelSpacing": [0.33, 0.33]},
    ],
)
def test_polarity_and_spacing_through_slicers_reader(chests, chest, tmp_path, photometric, tags):
    pixels = 4095 - chest.radiograph.pixels if photometric[-1] == "1" else chest.radiograph.pixels
    result = chests.screen(load_volume(write(tmp_path / "a.dcm", pixels, photometric, **tags)))
    assert result.features == pytest.approx(
        pneumo.screen(chest.radiograph).features, rel=5e-3, abs=1e-4
    )


def test_an_rgb_jpeg_with_a_false_spacing(chests, chest, tmp_path):
    Image.fromarray((chest.radiograph.pixels // 16).astype("u1")).convert("RGB").save(
        path := tmp_path / "a.jpg", dpi=(72, 72)
    )
    node = slicer.util.addVolumeFromArray(
        np.array(Image.open(path))[None],
        np.diag([-0.353, -0.353, 1, 1]),
        "a",
        "vtkMRMLVectorVolumeNode",
    )
    node.AddDefaultStorageNode(str(path))
    node.GetStorageNode().SetFileName(str(path))
    assert chests.screen(node).features == pneumo.screen(path).features


def test_zones_lie_on_the_radiograph_and_edited_ones_become_the_lungs(chests, rigid):
    (volume := chests.loadSample()).SetAndObserveTransformNodeID(rigid.GetID())
    first = chests.screen(volume)
    upper = scene.segments.segment_ids(first.segmentationNode)[0]
    voxels = slicer.util.arrayFromSegmentBinaryLabelmap(first.segmentationNode, upper, volume)
    assert np.array_equal(voxels[0], first.zone_image == 1)
    left = erase_first_half(first.segmentationNode, upper)
    second = chests.screen(volume)
    assert "Your own lung mask was used." in second.notes
    assert (second.zone_image > 0).sum() < 0.98 * (first.zone_image > 0).sum()
    assert scene.segments.mask_of(first.segmentationNode, upper).volume_mm3 == left


def test_a_cohort_built_in_the_scene_trains(lesions, jaw_sheet, tmp_path):
    for n in range(16):
        volume = load_volume(scan := jaw_sheet.with_name(f"jaw-{n + 1:03}.nrrd"))
        result = lesions.segment(
            volume, points_node(periapical.Seeds.read(scan.with_suffix(".mrk.json")))
        )
        lesions.addToStudy(result, tmp_path / "study.csv", f"{n:03}", ("cyst", "granuloma")[n % 2])
    run = lesions.train(tmp_path / "study.csv", tmp_path / "model")
    assert (run.validation["cases"], run.model.demonstration) == (16, True)
    assert run.validation["review"] <= 1  # the saved part of a scan is not taken for its edge
