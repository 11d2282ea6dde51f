import csv
import datetime

import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from xraycad import InputError
from xraycad.periapical.sheet import diagnosed_rows, is_cyst
from xraycad.pneumo import Grades
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.pneumo.readings.sheet_entry import add_radiograph
from xraycad.study.io.sheet_editing import put_row
from xraycad.study.io.sheets import Sheet, column_notes
from xraycad.study.io.tables import Worksheet, write_csv, write_xlsx
from xraycad.study.training.cohort import Exclusions

CLEAN = "scan,patient,inner\nscans/a.nrrd,007,1.5\nscans/b.nrrd,张三,2\n"


def rows_of(path, **options):
    rows = Sheet(path, **options).rows("scan", "patient")
    return [
        (row.path("scan").name, row.path("scan").exists(), row["patient"], row.millimetres("inner"))
        for row in rows
    ]


@pytest.fixture
def sheet(tmp_path):
    (tmp_path / "scans").mkdir()
    for name in ("a.nrrd", "b.nrrd"):
        (tmp_path / "scans" / name).touch()
    return tmp_path / "cases.csv"


EXPECTED = [("a.nrrd", True, "007", 1.5), ("b.nrrd", True, "张三", 2)]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.encode("gbk"),
        CLEAN.replace(",", ";").replace("1.5", "1,5").replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        ("My study\n,,\n" + CLEAN.replace("\n", "\n,,\n\n")).encode(),
        CLEAN.replace("scan,patient,inner", " SCAN , Patient,Inner (mm)")
        .replace(",0", ", 0")
        .encode(),
        CLEAN.replace("scans/", "Scans\\").encode(),
        CLEAN.replace("scans/", "D:\\Study\\scans\\").encode(),
        CLEAN.replace("007", '="007"').encode(),
    ],
)
def test_text_as_people_save_it(sheet, content):
    sheet.write_bytes(content)
    assert rows_of(sheet) == EXPECTED


def test_a_workbook_with_a_title_and_other_column_names(sheet):
    with xlsxwriter.Workbook(path := sheet.with_suffix(".xlsx")) as book:
        book.add_worksheet("Notes").write(0, 0, "nothing")
        page = book.add_worksheet()
        lines = (
            ["Title"],
            [],
            ["File", "ID", "inner"],
            ["scans/a.nrrd", "007", 1.5],
            ["scans/b.nrrd", "张三", 2],
        )
        for number, line in enumerate(lines):
            page.write_row(number, 1, line)
    assert rows_of(path, columns={"scan": "file", "patient": "id"}) == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN.replace("patient", "who"), "no column patient"),
        (CLEAN.replace("1.5", "1,5"), "Row 2 .* more cells"),
        (CLEAN.replace("1.5", "wide"), "Row 2: The value 'wide' in the column 'inner'"),
        ("scan,patient\n", "no rows"),
        ("scan,patient\n" + "a,b\n" * 500_001, "limit of 500,000"),
    ],
    ids=range(5),
)
def test_what_is_ambiguous_is_named(sheet, content, cause):
    sheet.write_text(content)
    with pytest.raises(InputError, match=cause):
        rows_of(sheet)


def test_dates_in_a_workbook_are_readings_again_and_no_row_vanishes(tmp_path):
    readings = [datetime.date(2000, 1, 1), datetime.date(2026, 2, 2), "0/1", "", "what"]
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"default_date_format": "d-mmm"}) as book:
        page = book.add_worksheet()
        page.write_row(0, 0, ["image", "patient", "reading"])
        for n, reading in enumerate(readings, 1):
            page.write_row(n, 0, [f"{n}.png", n, reading])
    images = read_image_readings(Sheet(tmp_path / "a.xlsx"), left_out := Exclusions())
    assert [image.final.profusion for image in images] == [3, 7, 2]
    assert [number for number, _ in left_out.to_share()] == [5, 6]


def test_a_diagnosis_is_never_guessed(sheet):
    sheet.write_text("diagnosis\nRadicular Cyst\ngranuloma\nkeratocyst\nno evidence of cyst\n")
    rows = Sheet(sheet).rows("diagnosis")
    assert [is_cyst(Sheet(sheet), row) for row in rows[:2]] == [True, False]
    for row in rows[2:]:
        with pytest.raises(InputError, match="is neither"):
            is_cyst(Sheet(sheet), row)
    assert not is_cyst(Sheet(sheet, labels={"No evidence of cyst": "granuloma"}), rows[3])


def test_text_stays_text_in_spreadsheets(tmp_path):
    texts = ["=1+1", "+a", "@x", "-a", "1/0", "007", "1e5"]
    write_csv(tmp_path / "a.csv", ["a", "b"], [{"a": text, "b": -1.5} for text in texts])
    write_xlsx(
        tmp_path / "a.xlsx", Worksheet("A", ["a", "b"], [{"a": text, "b": -1.5} for text in texts])
    )
    with (tmp_path / "a.csv").open() as file:
        assert list(csv.reader(file))[1:] == [[f"'{text}", "-1.5"] for text in texts]
    book = CalamineWorkbook.from_path(tmp_path / "a.xlsx")
    assert book.get_sheet_by_index(0, load_merged_cells=False).to_python()[1:] == [
        [text, -1.5] for text in texts
    ]


@given(st.text("=+-@'\",;/01aé张 ", min_size=1, max_size=8).map(str.strip).filter(bool))
def test_what_is_put_in_a_sheet_reads_back(tmp_path_factory, text):
    path = tmp_path_factory.mktemp("sheet") / "a.csv"
    for scan in "ab":
        put_row(path, {"scan": scan, "patient": text}, key=["scan"])
    assert [row["patient"] for row in Sheet(path).rows("scan")] == [text, text]


@pytest.mark.parametrize("text", ["Feë Rägü-Luçdôdô", "\N{MINUS SIGN}0.5"])
def test_utf_8_is_never_taken_for_another_encoding(tmp_path, text):
    (path := tmp_path / "a.csv").write_text(f"image,reader\na.dcm,{text}\n", encoding="utf-8")
    assert Sheet(path).rows("image")[0]["reader"] == text


def test_a_chinese_word_among_many_codes_is_utf_8(tmp_path):
    lines = "".join(f"D:\\films\\{n}.dcm,P{n:03},0/0,囊肿\n" for n in range(20))
    text = f"image,patient,reading,reader\n{lines}a.dcm,P1,1/0,囊肿\n"
    (path := tmp_path / "a.csv").write_text(text, encoding="utf-8")
    assert Sheet(path).rows("image")[-1]["reader"] == "囊肿"


def test_a_large_opacity_is_understood_or_listed(tmp_path):
    cells = ["", "O", "yes", "Category B", "B (RU)"]
    lines = (f"{n}.dcm,{n},0/1,{cell}\n" for n, cell in enumerate(cells))
    (path := tmp_path / "a.csv").write_text(
        "image,patient,reading,large_opacity\n" + "".join(lines)
    )
    images = read_image_readings(Sheet(path), left_out := Exclusions())
    assert [image.final.positive for image in images] == [False, False, True, True]
    assert "B (RU)" in left_out.in_full()[0]


def test_two_lost_paths_never_become_one_file(tmp_path):
    (tmp_path / "scan.nrrd").touch()
    (path := tmp_path / "a.csv").write_text("scan\nD:\\P1\\scan.nrrd\nD:\\P2\\scan.nrrd\n")
    assert not any(row.path("scan").exists() for row in Sheet(path).rows("scan"))


@pytest.mark.parametrize("cell", ["wang wei", "张伟", "3 May 51", "ask John Smith"])
def test_a_shared_report_quotes_no_cell(tmp_path, cell):
    (path := tmp_path / "a.csv").write_text(f"image,patient,reading\na.dcm,P9,{cell}\n", "utf-8")
    read_image_readings(Sheet(path), left_out := Exclusions())
    assert cell in left_out.in_full()[0]
    assert left_out.to_share() == [
        (
            2,
            "The value in the column 'reading' is not an ILO code, a GBZ stage, yes or no. "
            "Say what it means with --label.",
        )
    ]


def test_a_plain_reading_replaces_an_earlier_large_opacity(chest, tmp_path):
    case = {"image": tmp_path / "a.nrrd", "patient": "1", "reader": "A"}
    for reading in (Grades({}, "0/0", 1, "A"), "no"):
        add_radiograph(tmp_path / "a.csv", tmp_path / "a", chest.radiograph, None, case, reading)
    (image,) = read_image_readings(Sheet(tmp_path / "a.csv"), Exclusions())
    assert image.final.positive is False


def test_a_second_column_of_diagnoses_is_not_ignored(sheet):
    sheet.write_text("scan,patient,mask,diagnosis,Final diagnosis,Age\na,1,m,cyst,granuloma,50\n")
    with pytest.raises(InputError, match=r"'Final diagnosis' .* looks like the column 'diagnosis'"):
        diagnosed_rows(Sheet(sheet))
    rows = diagnosed_rows(Sheet(sheet, {"diagnosis": "Final diagnosis"}))
    assert (rows[0]["diagnosis"], "'Age'" in column_notes(rows)[0]) == ("granuloma", True)
