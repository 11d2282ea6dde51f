"""PeriapicalCAD: marking, correcting, comparing and saving a lesion."""

import threading

import numpy as np
import pytest
import slicer

from lesion_cases import two_visits
from slicer_user import erase_first_half, shown_overlays, shown_volumes
from xraycad import Sheet, periapical, scene
from xraycad.imaging.volume_files import volume_bytes
from xraycad.periapical.segmentation import probability_map
from xraycad.scene import tables


def seeds_of(points):
    return periapical.Seeds.labelled(*scene.geometry.points_of(points), "")


def diameter_mm(name):
    bounds = slicer.util.getNode(name).GetPolyData().GetBounds()
    return bounds[5] - bounds[4]


def diagnoses(sheet):
    return [(row["patient"], row["diagnosis"]) for row in Sheet(sheet).rows("scan")]


def test_three_clicks_show_the_spheres_and_then_the_lesion(dentist, jaw):
    dentist.press("markButton")
    for point in jaw.clicks.points_lps[:2]:
        dentist.click_at(point)
    assert diameter_mm("Inner sphere") == pytest.approx(2 * jaw.clicks.inner_mm, abs=0.2)
    assert (dentist.table(), dentist.status[:13]) == ({}, "Click outside")
    dentist.click_at(jaw.clicks.points_lps[2])
    expected = periapical.segment_from_seeds(jaw.volume, seeds_of(dentist.points))
    assert dentist.volume_mm3 == pytest.approx(expected.volume_mm3, abs=0.06)
    assert dentist.status == "Lesion measured"
    assert "so no diagnosis is given" in dentist.ui.modelLabel.text
    mode = slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton")
    assert mode.GetCurrentInteractionMode() == mode.ViewTransform


def test_one_click_finds_spheres_that_can_be_dragged(dentist, jaw):
    dentist.keys("M")
    dentist.click_at(jaw.clicks.center_lps)
    centre = seeds_of(dentist.points).center_lps
    expected = periapical.segment(jaw.volume, centre)
    for _ in range(2):  # measuring again must not take the found spheres for the user's own
        assert dentist.volume_mm3 == pytest.approx(expected.volume_mm3, abs=0.06)
        assert dentist.table("detailsTable")["Expected Dice"] == f"{expected.expected_dice:.3f}"
        dentist.press("measureButton")
    assert diameter_mm("Outer sphere") == pytest.approx(2 * expected.seeds.outer_mm, rel=1e-3)
    dentist.drag(dentist.points, 2, centre + np.array([4, 0, 0]))
    assert dentist.panel.lesion.result.seeds.outer_mm == pytest.approx(4, abs=0.1)
    assert (dentist.status, dentist.ui.segmentComboBox.count) == ("Review needed", 1)


def test_a_drag_shows_previews_and_is_solved_once_on_one_thread(marked, jaw, monkeypatch):
    solves, solve = [], probability_map.random_walk
    monkeypatch.setattr(
        probability_map, "random_walk", lambda *a, **k: solves.append(1) or solve(*a, **k)
    )
    idle, threads, seen = threading.active_count(), [], []

    def moved():
        marked.app.process_events()
        threads.append(threading.active_count() - idle)
        if len(threads) == 15:
            marked.wait()
            seen.extend([marked.status, marked.table(), diameter_mm("Preview"), len(solves)])

    marked.drag(marked.points, 2, 1.2 * jaw.clicks.points_lps[2], 30, moved)
    assert seen == ["Preview", {}, pytest.approx(8, abs=3), 0]
    assert (len(solves), marked.status) == (1, "Lesion measured")
    assert max(threads) <= 2  # one may be ending as the next one starts
    assert "Preview" not in shown_overlays()


def test_k_redraws_with_no_new_solve(marked, monkeypatch):
    before = marked.volume_mm3
    monkeypatch.delattr(probability_map, "random_walk")
    marked.ui.kSlider.value = 2.5
    assert marked.volume_mm3 < before
    assert marked.segment_mm3 == pytest.approx(marked.volume_mm3, abs=0.06)


def test_a_correction_point_and_the_papers_method(marked, jaw):
    before = marked.volume_mm3
    marked.press("outsideButton")
    marked.click_at(jaw.clicks.center_lps - (0, 0, 1.1 * jaw.clicks.inner_mm))
    assert marked.volume_mm3 < 0.99 * before
    marked.choose_item("methodComboBox", 1)
    assert marked.panel.lesion.result.probability_map.method == "paper"


def test_an_edit_is_measured_on_return_and_the_clicks_no_longer_apply(marked):
    before = marked.volume_mm3
    marked.press("editButton")
    left_mm3 = erase_first_half(*marked.segment)
    marked.come_back()
    assert marked.volume_mm3 == pytest.approx(left_mm3, abs=0.06)
    assert (marked.ui.kSlider.enabled, marked.ui.insideButton.enabled) == (False, False)
    assert shown_overlays() == {"Scan lesions"}
    marked.press("undoButton")
    assert (marked.volume_mm3, marked.ui.kSlider.enabled) == (before, True)
    marked.press("redoButton")
    assert marked.segment_mm3 == left_mm3


def test_undo_takes_back_an_expansion_and_nothing_else(marked):
    for index in (1, 2):
        marked.choose_item("expansionComboBox", index)
    for expected in ("yes", ""):
        marked.keys("Ctrl+Z")
        assert (marked.panel.lesion.row["Expansion"] or "") == expected
    marked.keys("Ctrl+Y")
    assert marked.ui.expansionComboBox.currentIndex == 1


def test_undo_and_redo_go_through_every_kind_of_change(marked, jaw):
    def state():
        rows = tables.rows_of(slicer.util.getNode("Scan lesions"))
        lists = slicer.util.getNodesByClass("vtkMRMLMarkupsFiducialNode")
        points = sorted(scene.geometry.points_of(node)[0].tolist() for node in lists)
        return [(row["Lesion"], row["Volume (mm3)"]) for row in rows], points

    states = [([], []), state()]
    marked.drag(marked.points, 2, 0.6 * jaw.clicks.points_lps[2])
    states.append(state())
    for k in (1.5, 2, 2.5):  # one step
        marked.ui.kSlider.value = k
    states.append(state())
    marked.mark_with_one_click(jaw.clicks.center_lps + 1)
    states.append(state())
    marked.press("deleteButton")
    for expected in reversed(states):
        marked.keys("Ctrl+Z")
        assert state() == expected
    assert (marked.status, marked.ui.undoButton.enabled) == ("No lesion is marked", False)
    for expected in states[1:4]:
        marked.keys("Ctrl+Y")
        assert state() == expected
        assert marked.segment_mm3 == pytest.approx(marked.volume_mm3, abs=0.06)
    assert marked.ui.kSlider.value == 2.5


def test_bad_clicks_get_an_error_and_no_stale_result(marked):
    before = marked.volume_mm3
    marked.drag(marked.points, 1, marked.panel.lesion.result.seeds.points_lps[1] + (12, 0, 0))
    assert marked.ui.messageLabel.text.startswith("Error: The inner radius")
    assert (marked.table(), tables.rows_of(marked.segment[0])) == ({}, [])
    assert not marked.segment[0].GetDisplayNode().GetSegmentVisibility(marked.segment[1])
    marked.press("undoButton")
    assert (marked.volume_mm3, marked.ui.messageLabel.text) == (before, "")
    assert marked.segment[0].GetDisplayNode().GetSegmentVisibility(marked.segment[1])


def test_two_lesions_keep_their_own_k_and_can_be_compared(marked, jaw):
    first = marked.volume_mm3
    marked.mark(jaw.clicks.perturbed((0.3, 0, 0), 0.8, 1))
    marked.ui.kSlider.value = 1.5
    marked.choose(marked.segment[0], "otherSelector")
    marked.press("agreeButton")
    assert marked.ui.agreementLabel.text.startswith("The Dice coefficient is 0.9")
    marked.choose_item("segmentComboBox", 0)
    marked.press("measureButton")
    assert (marked.ui.kSlider.value, marked.volume_mm3) == (1, first)
    assert marked.ui.agreementLabel.text == ""


def test_a_lesion_gets_the_chosen_model_when_it_is_shown_again(marked, jaw):
    marked.mark(jaw.clicks)
    marked.ui.modelPath.currentPath = "demo"
    marked.wait()
    marked.choose_item("segmentComboBox", 0)
    assert marked.status == "Predicted: cyst (demonstration)"


def test_a_saved_scene_reopens_whole(marked, app, tmp_path):
    marked.ui.kSlider.value, marked.ui.modelPath.currentPath = 1.5, "demo"
    marked.type_in("patientEdit", "007")
    before = marked.table(), marked.status, marked.ui.caseLabel.text
    app.save_scene(tmp_path / "a.mrb")
    slicer.mrmlScene.Clear()
    assert (marked.table(), marked.ui.kSlider.value, marked.ui.caseLabel.text) == ({}, 1, "No case")
    app.load_scene(tmp_path / "a.mrb")
    marked.wait()
    assert (marked.table(), marked.status, marked.ui.caseLabel.text) == before
    assert (marked.ui.kSlider.value, marked.ui.patientEdit.text) == (1.5, "007")
    marked.ui.kSlider.value = 1
    marked.wait()
    assert marked.volume_mm3 > float(before[0]["Volume"].split()[0])
    assert marked.ui.segmentComboBox.count == 1


def test_the_phantom_button_and_sample_data(dentist, app):
    dentist.press("sampleButton")
    assert dentist.status == "Predicted: cyst (demonstration)"
    app.press_sample("Jaw phantom")
    dentist.come_back()
    assert (dentist.ui.caseLabel.text, dentist.table()) == ("Jaw phantom_1", {})


def test_a_report_gets_its_suffix(marked, app, tmp_path):
    marked.press_and_choose("reportButton", tmp_path / "tooth 1.2")
    assert app.opened == [tmp_path / "tooth 1.2.html"]
    assert "Largest diameter" in app.opened[0].read_text(encoding="utf-8")


@pytest.fixture
def followed(dentist, tmp_path):
    first, second, _ = two_visits(600, 0.7)
    dentist.choose(scene.volumes.add_volume(first.volume, "First"))
    dentist.mark_with_one_click(first.clicks.center_lps)
    (tmp_path / "Second.nrrd").write_bytes(volume_bytes(second.volume))
    dentist.press_and_choose("laterOpenButton", tmp_path / "Second.nrrd")
    dentist.press("followUpButton")
    return dentist


def test_a_follow_up_names_the_scan_that_it_shows(followed, app, tmp_path):
    first, second = map(slicer.util.getNode, ("First", "Second"))
    assert (followed.status, followed.table()) == ("Finding: smaller", {})
    assert followed.ui.caseLabel.text == "Later scan Second, after First"
    assert (shown_volumes(), shown_overlays()) == ({second}, {"Second lesions", "Second earlier"})
    followed.press_and_choose("followUpReportButton", tmp_path / "page.html")
    assert "follow-up" in app.opened[0].read_text(encoding="utf-8")
    followed.press("laterCheckBox")
    assert (shown_volumes(), followed.ui.caseLabel.text) == ({first}, "First")
    assert "Finding: smaller" in followed.ui.followUpLabel.text
    followed.press("laterCheckBox")
    followed.press("oneClickButton")
    assert (followed.panel.volume, shown_volumes()) == (second, {second})


def test_a_follow_up_does_not_outlast_its_later_scan_or_that_scans_size(followed, app):
    later = slicer.util.getNode("Second")
    app.open_module("Data")
    later.SetSpacing(*1.5 * np.array(later.GetSpacing()))
    followed.come_back()
    assert followed.status == "Review needed"
    slicer.mrmlScene.RemoveNode(later)
    followed.wait()
    assert (followed.ui.laterSelector.currentNode(), followed.ui.caseLabel.text) == (None, "First")
    assert not [name for name in shown_overlays() if name.startswith("Second")]


def test_painting_the_later_lesion_leaves_the_earlier_one_whole_and_single(followed, app):
    def volumes_mm3(name):
        node = slicer.util.getNode(name)
        return [
            scene.segments.mask_of(node, n).volume_mm3 for n in scene.segments.segment_ids(node)
        ]

    earlier, (later,) = volumes_mm3("Second earlier"), volumes_mm3("Second lesions")
    followed.press("laterEditButton")
    mask = scene.segments.mask_of(app.editor.segmentationNode(), app.editor.currentSegmentID())
    app.paint(mask.grid.to_lps(np.argwhere(mask.voxels)[0]), 2)
    followed.come_back()
    (painted,) = volumes_mm3("Second lesions")
    assert painted > later + 5
    for _ in range(2):
        assert f"Later volume: {painted:.1f}" in followed.ui.reasonLabel.text
        assert (volumes_mm3("Second earlier"), volumes_mm3("Second lesions")) == (
            earlier,
            [painted],
        )
        followed.press("followUpButton")


@pytest.mark.parametrize("by_toolbar", [False, True])
def test_painting_one_lesion_never_cuts_into_another(marked, app, jaw, by_toolbar):
    node, first = marked.segment
    before = marked.segment_mm3
    marked.mark(jaw.clicks)
    app.open_module("SegmentEditor") if by_toolbar else marked.press("editButton")
    marked.wait()
    assert app.editor.currentSegmentID() == marked.segment[1]
    app.paint(jaw.clicks.center_lps, 2)
    marked.come_back()
    assert scene.segments.mask_of(node, first).volume_mm3 == before
    settings = app.editor.mrmlSegmentEditorNode()
    assert settings.GetOverwriteMode() == settings.OverwriteAllSegments


def test_a_slip_on_healed_does_not_lose_the_edited_later_lesion(marked):
    later = periapical.simulation.later_sample().volume
    marked.choose(scene.volumes.add_volume(later, "Second"), "laterSelector")
    marked.press("followUpButton")
    erase_first_half(*(segment := marked.panel.followUp.laterSegment))
    marked.press("healedButton")
    assert marked.status == "Finding: healed"
    marked.press("followUpButton")
    edited_mm3 = scene.segments.mask_of(*segment).volume_mm3
    assert f"Later volume: {edited_mm3:.1f}" in marked.ui.reasonLabel.text


def test_the_user_overrules_a_follow_up_that_cannot_be_registered(marked, jaw):
    other = periapical.jaw_phantom(601)
    marked.choose(later := scene.volumes.add_volume(other.volume, "Second"), "laterSelector")
    marked.press("healedButton")
    assert marked.status == "Finding: healed"
    assert "The user recorded" in marked.ui.reasonLabel.text
    node = scene.segments.add_segmentation(later, "own")
    segment_id = scene.segments.add_segment(node, "Mine", scene.segments.MASS, (1, 2, 3))
    scene.segments.put_mask(node, segment_id, other.lesion, later)
    marked.choose(node, "ownSelector")
    marked.press("followUpButton")
    assert f"Later volume: {other.lesion.volume_mm3:.1f}" in marked.ui.reasonLabel.text
    marked.choose(scene.volumes.add_volume(jaw.volume, "Third"), "laterSelector")
    assert marked.ui.ownSelector.currentNode() is None
    assert marked.ui.reasonLabel.text == "The change is not measured."


def test_a_lesion_has_one_row_and_no_diagnosis_of_another(marked, jaw, tmp_path):
    marked.press("addButton")
    assert "choose a .csv sheet" in marked.ui.studyLabel.text
    marked.ui.sheetPath.currentPath = str(tmp_path / "study")
    marked.type_in("patientEdit", "P1")
    for truth in (2, 1):
        marked.choose_item("referenceComboBox", truth)
        marked.press("addButton")
    marked.mark(jaw.clicks)
    marked.press("addButton")
    assert diagnoses(tmp_path / "study.csv") == [("P1", "cyst"), ("P1", "")]


def test_training_in_another_process_ends_with_the_model_applied(dentist, app, jaw_sheet):
    dentist.press("sampleButton")
    dentist.ui.sheetPath.currentPath = str(jaw_sheet)
    dentist.press("trainButton")
    assert "On 18 held-out cases, its AUC" in dentist.ui.studyLabel.text
    assert "On 18 held-out cases" in dentist.ui.modelLabel.text
    assert not dentist.ui.rocLabel.pixmap.isNull()
    dentist.press("trainingReportButton")
    assert app.opened == [jaw_sheet.with_name("cases-model-1") / "report.html"]
