import csv

import pytest
import slicer

from lesion_cases import two_visits
from slicer_host.mrml import load_scene, save_scene
from slicer_host.user import User, erase_first_half
from xraycad import periapical, scene
from xraycad.periapical.segmentation import probability_map


@pytest.fixture
def user(app, jaw):
    scene.volumes.add_volume(jaw.volume, "Scan")
    return User(app, "PeriapicalCAD")


@pytest.fixture
def marked(user, jaw):
    mark(user, jaw.clicks)
    return user


def mark(user, clicks):
    user.press("markButton")
    for point in clicks.points_lps:
        user.click_at(point)


def volume_mm3(user):
    return float(user.table("resultsTable")["Volume (mm3)"])


def test_three_clicks_show_the_spheres_and_then_the_lesion(user, jaw):
    user.press("markButton")
    for point in jaw.clicks.points_lps[:2]:
        user.click_at(point)
    sphere = slicer.util.getNode("Inner sphere").GetPolyData().GetBounds()
    assert sphere[5] - sphere[4] == pytest.approx(2 * jaw.clicks.inner_mm, rel=1e-3)
    assert (user.table("resultsTable"), user.ui.messageLabel.text[:13]) == ({}, "Click outside")
    user.click_at(jaw.clicks.points_lps[2])
    assert volume_mm3(user) == pytest.approx(
        periapical.segment_from_seeds(jaw.volume, jaw.clicks).volume_mm3, abs=0.06
    )
    assert "so no diagnosis is given" in user.ui.notesLabel.text
    assert not slicer.mrmlScene.GetNodeByID(
        "vtkMRMLInteractionNodeSingleton"
    ).GetPlaceModePersistence()


def test_one_click_finds_spheres_that_can_be_dragged(user, jaw):
    user.press("oneClickButton")
    user.click_at(jaw.clicks.center_lps)
    expected = periapical.segment(jaw.volume, jaw.clicks.center_lps)
    points = user.panel.seedPoints.node
    for _ in range(2):  # measuring again must not take the found spheres for the user's own
        assert volume_mm3(user) == pytest.approx(expected.volume_mm3, abs=0.06)
        assert user.panel.result.expected_dice == pytest.approx(expected.expected_dice, abs=1e-4)
        user.press("measureButton")
    assert scene.geometry.points_of(points)[1] == list(periapical.CLICK_LABELS)
    sphere = slicer.util.getNode("Outer sphere").GetPolyData().GetBounds()
    assert sphere[5] - sphere[4] == pytest.approx(2 * expected.seeds.outer_mm, rel=1e-3)
    centre = points.GetNthControlPointPosition(0)
    points.SetNthControlPointPosition(2, centre[0] + 4, centre[1], centre[2])
    user.wait()
    assert user.panel.result.seeds.outer_mm == pytest.approx(4)
    assert (user.table("resultsTable")["Status"], user.ui.segmentComboBox.count) == ("review", 1)


def test_the_user_overrules_a_follow_up_that_cannot_be_registered(marked, jaw):
    other = periapical.jaw_phantom(601)
    later = scene.volumes.add_volume(other.volume, "Second")
    marked.ui.laterSelector.setCurrentNode(later)
    marked.press("healedButton")
    assert "Finding: healed" in marked.ui.followUpLabel.text
    assert "The user recorded" in marked.ui.followUpLabel.text
    node = scene.segments.add_segmentation(later, "own")
    segment_id = scene.segments.add_segment(node, "Mine", scene.segments.MASS, (1, 2, 3))
    scene.segments.put_mask(node, segment_id, other.lesion, later)
    marked.ui.ownSelector.setCurrentNode(node)
    marked.press("followUpButton")
    assert f"Later volume: {other.lesion.volume_mm3:.1f}" in marked.ui.followUpLabel.text
    assert "Change: " in marked.ui.followUpLabel.text
    marked.ui.laterSelector.setCurrentNode(scene.volumes.add_volume(jaw.volume, "Third"))
    assert marked.ui.ownSelector.currentNode() is None
    marked.ui.ownSelector.setCurrentNode(node)
    marked.press("oneClickButton")
    assert marked.ui.ownSelector.currentNode() is None


def test_the_phantom_button_and_sample_data(user, app):
    user.press("sampleButton")
    assert user.table("resultsTable")["Diagnosis"] == "cyst (demonstration)"
    app.samples["Jaw phantom"]["customDownloader"](None)
    assert (user.panel.volume.GetName(), user.table("resultsTable")) == ("Jaw phantom_1", {})


def test_dragging_a_point_updates_the_lesion(marked):
    marked.panel.seedPoints.node.SetNthControlPointPosition(2, -4.5, 0, 0)
    marked.wait()
    assert marked.table("resultsTable")["Status"] == "review"
    assert marked.ui.segmentComboBox.count == 1


def test_k_redraws_with_no_new_solve(marked, monkeypatch):
    before = volume_mm3(marked)
    monkeypatch.delattr(probability_map, "random_walk")
    marked.ui.kSlider.value = 2.5
    assert volume_mm3(marked) < before
    assert scene.segments.mask_of(*marked.panel.segment).volume_mm3 == pytest.approx(
        volume_mm3(marked), abs=0.06
    )


def test_a_correction_point_and_the_papers_method(marked, jaw):
    before = volume_mm3(marked)
    marked.press("outsideButton")
    marked.click_at(jaw.clicks.center_lps - (0, 0, 1.1 * jaw.clicks.inner_mm))
    assert volume_mm3(marked) < 0.99 * before
    marked.ui.methodComboBox.setCurrentIndex(1)
    marked.wait()
    assert marked.panel.result.probability_map.method == "paper"


def test_an_edit_is_measured_on_return_and_never_overwritten(marked, app):
    marked.press("editButton")
    node, _, segment_id = app.edited
    left_mm3 = erase_first_half(node, segment_id)
    marked.panel.enter()
    marked.wait()
    marked.ui.kSlider.value = 2
    marked.wait()
    assert volume_mm3(marked) == pytest.approx(left_mm3, abs=0.06)
    marked.panel.seedPoints.node.SetNthControlPointPosition(2, -8, 0, 0)
    marked.wait()
    assert marked.ui.segmentComboBox.currentText == "Lesion 2"
    assert scene.segments.mask_of(node, segment_id).volume_mm3 == left_mm3


def test_two_lesions_and_their_agreement(marked, jaw):
    first = volume_mm3(marked)
    marked.ui.kSlider.value = 1
    mark(marked, jaw.clicks.perturbed((0.3, 0, 0), 0.8, 1))
    marked.ui.otherSelector.setCurrentNode(marked.panel.segment[0])
    marked.press("agreeButton")
    assert marked.ui.agreementLabel.text.startswith("The Dice coefficient is 0.9")
    marked.ui.segmentComboBox.setCurrentIndex(0)
    marked.ui.segmentComboBox.native.activated.emit(0)
    assert volume_mm3(marked) == first


def test_a_saved_scene_reopens_whole(marked, tmp_path):
    marked.ui.kSlider.value, marked.ui.modelPath.currentPath = 1.5, "demo"
    marked.ui.patientEdit.text = "007"
    marked.wait()
    before = marked.table("resultsTable"), marked.ui.notesLabel.text
    save_scene(tmp_path / "a.mrb")
    slicer.mrmlScene.Clear()
    assert (marked.table("resultsTable"), marked.ui.kSlider.value) == ({}, 1)
    load_scene(tmp_path / "a.mrb")
    assert (marked.table("resultsTable"), marked.ui.notesLabel.text) == before
    assert (marked.ui.kSlider.value, marked.ui.patientEdit.text) == (1.5, "007")
    marked.ui.kSlider.value = 1
    marked.wait()
    assert volume_mm3(marked) > float(before[0]["Volume (mm3)"])
    assert marked.ui.segmentComboBox.count == 1


@pytest.mark.parametrize("interruption", ["cancel", "volume", "points", "scene"])
def test_an_interruption_does_no_harm(user, interruption):
    user.press("sampleButton", wait=False)
    {
        "cancel": user.ui.cancelButton.click,
        "volume": lambda: slicer.mrmlScene.RemoveNode(user.panel.volume),
        "points": lambda: slicer.mrmlScene.RemoveNode(user.panel.seedPoints.node),
        "scene": slicer.mrmlScene.Clear,
    }[interruption]()
    user.wait()
    assert not slicer.util.getNodesByClass("vtkMRMLSegmentationNode")
    user.press("sampleButton")
    assert user.table("resultsTable")["Status"] == "ok"


def test_bad_clicks_get_a_message_and_no_stale_result(marked, jaw):
    marked.panel.seedPoints.node.SetNthControlPointPosition(1, -14, 0, 0)
    marked.wait()
    assert "must be smaller" in marked.ui.messageLabel.text


def test_follow_up_and_reports(user, app):
    first, second, _ = two_visits(600, 0.7)
    user.ui.volumeSelector.setCurrentNode(scene.volumes.add_volume(first.volume, "First"))
    user.ui.laterSelector.setCurrentNode(scene.volumes.add_volume(second.volume, "Second"))
    mark(user, first.clicks)
    user.press("reportButton")
    assert "Largest diameter" in (app.folder / "page.html").read_text()
    for _ in range(2):
        user.press("followUpButton")
    assert "Finding: smaller" in user.ui.followUpLabel.text
    assert len(scene.segments.segment_ids(slicer.util.getNode("Second lesions"))) == 2
    user.press("followUpReportButton")
    assert "follow-up" in (app.folder / "page.html").read_text()
    later = slicer.util.getNode("Second lesions")
    left_mm3 = erase_first_half(later, scene.segments.segment_ids(later)[-1])
    user.press("followUpButton")
    assert f"Later volume: {left_mm3:.1f}" in user.ui.followUpLabel.text
    user.press("markButton")
    shown = [node.GetDisplayVisibility() for node in (slicer.util.getNode("First lesions"), later)]
    assert (shown, user.ui.followUpReportButton.enabled) == ([True, False], False)


def test_add_to_study(marked, tmp_path):
    marked.press("addButton")
    assert "choose a .csv sheet" in marked.ui.studyLabel.text
    marked.ui.sheetPath.currentPath, marked.ui.patientEdit.text = str(tmp_path / "a.csv"), "P1"
    for truth in (2, 1):
        marked.ui.referenceComboBox.setCurrentIndex(truth)
        marked.press("addButton")
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert [(row["patient"], row["diagnosis"]) for row in csv.DictReader(file)] == [
            ("P1", "cyst")
        ]


def test_training_in_another_process_ends_with_the_model_applied(user, app, jaw_sheet):
    user.press("sampleButton")
    user.ui.sheetPath.currentPath = str(jaw_sheet)
    user.press("trainButton")
    assert "On 18 held-out cases, its AUC" in user.ui.studyLabel.text
    assert "On 18 held-out cases" in user.ui.notesLabel.text
    assert not user.ui.rocLabel.pixmap.isNull()
    user.press("trainingReportButton")
    assert app.opened[-1].endswith("cases-model-1/report.html")


def test_a_diagnosis_is_never_made_up_or_carried_to_the_next_lesion(marked, jaw, tmp_path):
    marked.ui.sheetPath.currentPath, marked.ui.patientEdit.text = str(tmp_path / "a.csv"), "P1"
    for _ in range(2):
        marked.press("addButton")
        marked.ui.referenceComboBox.setCurrentIndex(1)
        mark(marked, jaw.clicks)
    with (tmp_path / "a.csv").open(encoding="utf-8-sig") as file:
        assert [row["diagnosis"] for row in csv.DictReader(file)] == ["", ""]


def test_each_lesion_keeps_its_own_k(marked, jaw):
    first = volume_mm3(marked)
    mark(marked, jaw.clicks)
    marked.ui.kSlider.value = 2.5
    marked.ui.segmentComboBox.setCurrentIndex(0)
    marked.ui.segmentComboBox.native.activated.emit(0)
    marked.press("reportButton")
    assert (marked.ui.kSlider.value, volume_mm3(marked)) == (1, first)


def test_another_scan_shows_nothing_of_the_first(marked, jaw):
    node = marked.panel.segment[0]
    marked.ui.referenceComboBox.setCurrentIndex(2)
    marked.ui.volumeSelector.setCurrentNode(scene.volumes.add_volume(jaw.volume, "Other"))
    assert (node.GetDisplayVisibility(), marked.ui.referenceComboBox.currentIndex) == (False, 0)
    marked.ui.segmentationSelector.setCurrentNode(node)
    assert marked.table("resultsTable") == {}


def test_a_lesion_segmented_again_after_an_edit_keeps_its_one_row(marked, tmp_path):
    marked.ui.sheetPath.currentPath, marked.ui.patientEdit.text = str(tmp_path / "a.csv"), "P1"
    marked.press("addButton")
    erase_first_half(*marked.panel.segment)
    marked.panel.seedPoints.node.SetNthControlPointPosition(2, -8, 0, 0)
    marked.wait()
    marked.press("addButton")
    assert len((tmp_path / "a.csv").read_text(encoding="utf-8").splitlines()) == 2
