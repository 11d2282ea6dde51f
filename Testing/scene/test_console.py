import shutil

import slicer

from slicer_host.application import CHECKOUT
from slicer_host.mrml import load_scene
from slicer_host.user import User
from test_docs import examples


def test_the_documented_examples(app):
    statuses = []
    for example in examples(CHECKOUT / "Docs/scripting.md", "python"):
        if "slicer" in example:
            exec(example, names := {"slicer": slicer})
            statuses.append(names["result"].status)
    assert statuses == ["ok", "ok"]


def test_a_scene_of_format_version_1_opens_whole(app, tmp_path):
    load_scene(shutil.copy(CHECKOUT / "Testing/samples/stored/scene-1.mrb", tmp_path))
    dentist, reader = User(app, "PeriapicalCAD"), User(app, "PneumoCAD")
    assert dentist.table("resultsTable")["Volume (mm3)"] == "301.3"
    assert (dentist.ui.kSlider.value, dentist.panel.seedPoints.count) == (1.5, 3)
    assert reader.ui.notesLabel.text.startswith("Technical check: ok")
    assert reader.ui.stageLabel.text == "GBZ 70-2015 stage: I."
