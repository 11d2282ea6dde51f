import shutil

import slicer

from slicer_user import User, shown_overlays
from test_docs import CHECKOUT, examples


def test_the_documented_examples(app):
    statuses = []
    for example in examples(CHECKOUT / "Docs/scripting.md", "python"):
        if "slicer" in example:
            exec(example, names := {"slicer": slicer})
            statuses.append(names["result"].status)
    assert statuses == ["ok", "ok"]


def test_the_panel_shows_what_a_script_adds_to_its_case(app):
    user = User(app, "PneumoCAD")
    user.choose(user.panel.logic.loadSample())
    user.panel.logic.screen(user.panel.volume, model="demo")
    user.wait()
    assert user.status == "Above threshold (demonstration)"


def test_a_scene_of_release_0_2_0_opens_whole(app, tmp_path):
    app.load_scene(shutil.copy(CHECKOUT / "Testing/samples/stored/scene-2.mrb", tmp_path))
    reader = User(app, "PneumoCAD")
    assert reader.ui.stageLabel.text == "GBZ 70-2015 stage: I."
    assert reader.ui.caseLabel.text.startswith("Patient W7 \N{MIDDLE DOT} 2026-03-04")
    dentist = User(app, "PeriapicalCAD")
    assert dentist.table()["Volume"] == "256.4 mm³"
    assert dentist.ui.expansionComboBox.currentText == "Expanded"
    assert (dentist.ui.kSlider.value, dentist.panel.lesion.points.count) == (1.5, 3)


def test_a_scene_of_format_version_1_opens_whole(app, tmp_path):
    app.load_scene(shutil.copy(CHECKOUT / "Testing/samples/stored/scene-1.mrb", tmp_path))
    reader = User(app, "PneumoCAD")
    assert reader.status == "No finding, because there is no model"
    assert reader.ui.stageLabel.text == "GBZ 70-2015 stage: I."
    assert shown_overlays() == {"Chest zones"}
    dentist = User(app, "PeriapicalCAD")
    assert dentist.table()["Volume"] == "301.3 mm³"
    assert (dentist.ui.kSlider.value, dentist.panel.lesion.points.count) == (1.5, 3)
