"""A slip in a script gets an `InputError` that names it."""

from dataclasses import replace

import pytest

from xraycad import InputError, periapical, pneumo
from xraycad.study.batch.runner import Workers

CLICKS = (0, 0, 0), 2, 7.5
SLIPS = {
    "scan must be a Volume": lambda jaw, _: periapical.segment(jaw.volume.voxels, *CLICKS),
    "three numbers": lambda jaw, _: periapical.segment(jaw.volume, "0,0,0", 2, 7),
    "radius must be a number": lambda jaw, _: periapical.segment(jaw.volume, (0, 0, 0), "2", 7),
    "k must be a number": lambda jaw, _: periapical.segment(jaw.volume, *CLICKS, k="1"),
    "model must be a path": lambda jaw, _: periapical.segment(jaw.volume, *CLICKS, model=3),
    "`progress` must be": lambda jaw, _: periapical.segment(jaw.volume, *CLICKS, progress=True),
    "must be a Mask or a path, not ndarray": lambda jaw, _: periapical.measure(
        jaw.volume, jaw.lesion.voxels
    ),
    "must be a Mask or a path, not int": lambda *_: periapical.agree(1, 2),
    "must be a Lesion": lambda jaw, _: periapical.follow_up(jaw.lesion, jaw.volume, jaw.volume),
    "`options` must be": lambda *_: periapical.train("a.csv", "out", {"seed": 1}),
    "seed must be": lambda *_: periapical.Options(seed=-1),
    "must be numbers": lambda *_: pneumo.Options(sensitivity="90%"),
    "`out` must be a path": lambda *_: pneumo.screen_files("a.dcm", None),
    "must be a path, not int": lambda *_: pneumo.screen_files(3, "out"),
    "`inverted` must be": lambda _, chest: pneumo.screen(chest.radiograph, inverted="no"),
    "name must be text": lambda *_: pneumo.screen_files("a.dcm", "out", scanner=3),
    "not 'a'": lambda *_: periapical.jaw_phantom("a"),
    "whole number": lambda *_: Workers("2"),
}


@pytest.mark.parametrize("cause", SLIPS)
def test_a_wrong_argument_is_named(jaw, chest, cause):
    with pytest.raises(InputError, match=cause):
        SLIPS[cause](jaw, chest)


def test_one_path_needs_no_list(chest_sheet, tmp_path):
    image = str(chest_sheet.with_name("chest-001.dcm"))
    assert pneumo.screen_files(image, tmp_path, workers=Workers(0)).counts == {"ok": 1}


def test_visits_in_the_wrong_order_are_refused(jaw):
    newer, older = (replace(jaw.volume, date=date) for date in ("2025-06-01", "2024-05-31"))
    with pytest.raises(InputError, match=r"wrong order: .* 2025-06-01, .* 2024-05-31"):
        periapical.follow_up(periapical.segment_from_seeds(newer, jaw.clicks), newer, older)
