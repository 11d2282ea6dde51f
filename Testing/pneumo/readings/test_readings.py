import numpy as np
import pytest
from PIL import Image

from xraycad import InputError, pneumo
from xraycad.pneumo import PROFUSIONS, ZONES, Grades
from xraycad.pneumo.readings.ilo import Reading, parse_reading, reconcile, spreadsheet_safe_code


@pytest.mark.parametrize(
    ("texts", "code"),
    [
        (
            [
                "1/0",
                "1 / 0",
                "\uff11\uff0f\uff10",
                "1-0",
                "10",
                "Jan-00",
                "36526",
                "2000-01-01",
                "P1_0",
            ],
            "1/0",
        ),
        (["q/q 1/1", "1/1 q/t", "1-Jan", "2026-01-01", "1月1日", "01.01.2026"], "1/1"),
        (["01", "0/1"], "0/1"),
        (["3-Mar", "3/3"], "3/3"),
    ],
)
def test_codes_as_typed_and_as_excel_left_them(texts, code):
    assert {parse_reading(text) for text in texts} == {Reading.graded(PROFUSIONS.index(code))}


@pytest.mark.parametrize(
    "text", ["2-Jan", "1月2日", "2026-03-02", "I", "\u2161", "壹期", "I+", "Yes", "0/0 A"]
)
def test_positive_readings(text):
    assert parse_reading(text).positive


def test_a_date_that_depends_on_the_language_has_no_profusion():
    assert parse_reading("2-Jan") == Reading(True)


@pytest.mark.parametrize("text", ["0/-", "0", "0+", "无尘肺", "No"])
def test_negative_readings(text):
    assert parse_reading(text).positive is False


@pytest.mark.parametrize("text", ["1/3", "2/0", "0/2", "#DIV/0!", "0.5", "5-May", "maybe"])
def test_anything_else_is_not_guessed(text):
    assert parse_reading(text) is None


def test_every_safe_code_reads_back():
    assert [parse_reading(spreadsheet_safe_code(n)).profusion for n in range(12)] == list(range(12))


@pytest.mark.parametrize(
    ("codes", "final"),
    [
        ("1/0 1/2", "1/2"),
        ("1/2 2/1", "2/1"),
        ("0/0 0/1", "0/1"),
        ("0/1 1/0", None),
        ("1/1 2/1", None),
        ("0/1 1/0 1/1", "1/1"),
        ("1/1 2/1 1/2", "2/1"),
        ("0/0 1/1 2/2", None),
        ("2-Jan 3/3", None),
        ("2-Jan 1/2", "1/2"),
        ("1 3", None),
        ("I III", None),
        ("yes 3/3", "3/3"),
        ("0/0 1/1 2/2 3/3 1/0", "1/1"),
    ],
)
def test_reconciling_readers(codes, final):
    assert reconcile(list(map(parse_reading, codes.split()))) == (final and parse_reading(final))


def graded(codes, **more):
    return Grades(dict(zip(ZONES, [*codes.split(), *["0/0"] * 6], strict=False)), **more)


@pytest.mark.parametrize(
    ("grades", "stage", "is_open"),
    [
        (graded("1/0 1/0"), "I", False),
        (graded("1/1 0/1 0/1 0/1 0/1 0/1"), "none", False),
        (graded("2/1 1/0 1/0 1/0 1/0"), "II", False),
        (graded("2/2 2/2 2/2 2/2"), "I", True),
        (graded("3/2 1/0 1/0 1/0"), "II", False),
        (graded("3/3"), "none", True),
        (graded("3/3 " * 6), "II", False),
        (graded("3/3 " * 6, aggregation=True), "III", False),
        (graded("1/0 1/0", large_opacity="A", large_opacity_mm=(20, 10)), "I", False),
        (graded("1/0 1/0", large_opacity="A", large_opacity_mm=(20, 11)), "III", False),
        (graded("1/0 1/0", large_opacity="A"), "undecided", True),
        (graded("1/0 1/0", quality=3), "I", True),
        (graded("1/0 1/0", quality=4), "undecided", True),
    ],
)
def test_gbz_stages(grades, stage, is_open):
    assert (grades.stage().name, bool(grades.stage().caveats)) == (stage, is_open)


def test_a_reading_stays_with_its_film_when_another_gets_its_path(tmp_path):
    sheet, image = tmp_path / "readings.csv", tmp_path / "a.png"
    for seed, code in enumerate(("2/2", "0/0")):
        Image.fromarray(np.random.default_rng(seed).integers(0, 255, (300, 300), "u1")).save(image)
        assert Grades.load(sheet, image, "A") == (None, "")
        Grades({}, code, 1).save(sheet, image, "7", "A")
    assert Grades.load(sheet, image, "A")[0].overall == "0/0"
    assert [row["reading"] for row in pneumo.reconcile(sheet, tmp_path / "out").rows] == [
        "P2_2",
        "P0_0",
    ]


def test_a_moved_film_is_one_film_and_its_readers_must_agree(tmp_path):
    sheet, first, second = (tmp_path / name for name in ("readings.csv", "a.png", "b.png"))
    Image.fromarray(np.random.default_rng(0).integers(0, 255, (300, 300), "u1")).save(first)
    Grades({}, "0/0", 1).save(sheet, first, "7", "A")
    Grades({}, "2/2", 1).save(sheet, first.rename(second), "7", "B")
    (row,) = pneumo.reconcile(sheet, tmp_path / "out").rows
    assert (row["status"], row["image"]) == ("needs another reading", str(second))


def test_a_profusion_that_is_corrected_in_one_column_only_gives_no_class(tmp_path):
    (sheet := tmp_path / "a.csv").write_text("image,patient,reading,overall\na,7,P0_0,P2_2\n")
    (row,) = pneumo.reconcile(sheet, tmp_path / "out").rows
    assert row["status"] == "not used"
    assert "is not the profusion of the reading" in row["reason"]


def test_readings_are_saved_by_reader_and_come_back(tmp_path):
    sheet, image = tmp_path / "readings.csv", tmp_path / "a.png"
    first = graded("1/2 2/1", overall="1/2", quality=2, large_opacity="A", large_opacity_mm=(12, 8))
    graded("1/0").save(sheet, image, "007", "R1")
    first.save(sheet, image, "007", "R1")
    graded("3/+").save(sheet, image, "007", "R2")
    assert Grades.load(sheet, image, "R1") == (first, "007")
    assert len(sheet.read_text().splitlines()) == 3
    assert "1/2" not in sheet.read_text()
    with pytest.raises(InputError, match="1/3"):
        graded("1/3")


def test_a_word_that_is_no_month_makes_no_date():
    assert parse_reading("not 1/1") is parse_reading("prior 2/2") is None
    assert parse_reading("ILO 0/1") == parse_reading("0/1")


def test_unreadable_is_no_pair_of_shapes():
    assert (parse_reading("U/R"), parse_reading("月")) == (Reading(None), None)
