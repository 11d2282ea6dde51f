import csv

import pytest

from xraycad import InputError, Sheet
from xraycad.pneumo import ZONES, Grades, reconcile
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.study.training.cohort import Exclusions


def zones(*codes):
    return dict(zip(ZONES, [*codes, *["0/0"] * 6], strict=False))


@pytest.mark.parametrize(
    ("grades", "words"),
    [
        (Grades(zones(), "3/3"), "no zone is above 0/0"),
        (Grades(zones(), "1/0"), "no zone is above 0/0"),
        (Grades(zones("2/2", "3/3"), "0/0"), "each affected zone is 2/2 or more"),
        (Grades(zones(), "0/0", shape_size="q"), "Small opacities are described"),
        (Grades({}, large_opacity="A", large_opacity_mm=(60, 20)), "B or C"),
        (Grades({}, large_opacity="A", large_opacity_mm=(8, 5)), "longer than 10 mm"),
        (Grades({}, "1/1", quality=4), "unreadable"),
        (Grades({}, pleura={"diffuse_face_on": "RL", "angle_obliteration": "R"}), "on the left"),
        (Grades({}, pleura={"plaque_extent_right": "2", "plaque_face_on": "L"}), "no site"),
        (Grades(zones("1/1", "2/2"), "1/2", 1, "A", (20, 12), shape_size="q/t"), None),
        (Grades(zones(), "0/1"), None),
        (Grades({"RU": "0/0"}, "3/3"), None),
    ],
)
def test_a_contradiction_is_questioned(grades, words):
    assert [words in question for question in grades.questions()] == ([True] if words else [])


def test_the_whole_form_is_saved_and_read_again(run, tmp_path):
    (image := tmp_path / "a.dcm").touch()
    form = "--shape-size", "QT", "--symbols", "tb, em", "--pleura", "plaque_face_on=lr"
    saving = "--save", tmp_path / "a.csv", "--image", image, "--patient", 7, "--reader", "A"
    printed = run(
        "pneumo", "stage", *["0/0"] * 6, "--overall", "3/3", "--quality", 1, *form, *saving
    )
    assert "Check this reading. The overall profusion is 3/3" in printed
    grades, _ = Grades.load(tmp_path / "a.csv", image, "A")
    assert (grades.shape_size, grades.symbols, grades.pleura) == (
        "q/t",
        ("em", "tb"),
        {"plaque_face_on": "RL"},
    )
    for wrong in ({"symbols": ["xx"]}, {"shape_size": "z"}, {"pleura": {"plaque_face_on": "2"}}):
        with pytest.raises(InputError):
            Grades({}, **wrong)


def test_final_readings_are_exported_as_a_sheet_for_training(tmp_path):
    (sheet := tmp_path / "a.csv").write_text(
        "image,patient,reader,reading,symbols,pleura,Site\n"
        "a,1,A,1/0 p/p,em,plaque_face_on=R,Quarry\na,1,B,1/2 q/t,tb,plaque_face_on=L,\n"
        "b,2,A,0/1,,,\nb,2,B,1/0,,,\n"
        "c,3,A,1/1,,,\nc,3,B,2/1,,,\n"
        "d,4,A,0/0 B,zz,,\n"
        "e,5,A,U/R,,,\n"
    )
    figures = reconcile(sheet, out := tmp_path / "out").figures
    assert list(figures.values()) == [1, 1, 2, 1, 1]
    with (out / "reconciled.csv").open() as file:
        first, *others = csv.DictReader(file)
    columns = "reading", "shape_size", "symbols", "plaque_face_on", "Site"
    assert [first[name] for name in columns] == ["P1_2", "q/t", "em tb", "RL", "Quarry"]
    assert [row["class"] for row in others] == ["", "positive", "positive", ""]
    again = read_image_readings(Sheet(out / "reconciled.csv", labels={"": "no"}), Exclusions())
    assert [(image.path, image.final.positive) for image in again] == [
        (tmp_path / n, True) for n in "ad"
    ]
