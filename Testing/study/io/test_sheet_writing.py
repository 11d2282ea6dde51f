import csv
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest
from python_calamine import CalamineWorkbook

from xraycad import InputError
from xraycad.errors import OutputError
from xraycad.pneumo import Grades
from xraycad.study.io.sheet_editing import put_row
from xraycad.study.io.sheets import Sheet
from xraycad.study.io.tables import Worksheet, write_csv, write_xlsx

RETYPED = [
    *("1.10", "1.0", "007", ".5", "-1.50", "1,000", "1,5", "1E5", "1.5e-3", "0.00001", "(5)", "$5"),
    *("123456789012", "0.1234567890123456", "MAR1", "Sept2", "1-Mar", "March 5, 2020", "1.2.2020"),
    *(
        "2026-01-02",
        "2026-01-02T10:30:00",
        "1月2日",
        "10:30",
        "3 PM",
        "TRUE",
        "false",
        "50%",
        "1 1/2",
    ),
]
KEPT = [
    *("7", "0", "1.5", "-1.5", "0.25", "P007", "May", "MARK1", "P1_0", "0 x 0", "yes", "A", "12a"),
    *("2026/0413.dcm", "1.2.840.55.101", "The lungs are cut off.", "张三"),
]


@pytest.fixture
def sheet(tmp_path):
    return tmp_path / "a.csv"


def test_only_what_a_spreadsheet_would_retype_is_guarded(sheet):
    write_csv(sheet, ["a"], [{"a": text} for text in RETYPED + KEPT])
    with sheet.open(encoding="utf-8") as file:
        assert [cell for (cell,) in csv.reader(file)][1:] == [f"'{t}" for t in RETYPED] + KEPT
    texts = [text for text in RETYPED + KEPT if text != "A"]  # which repeats the header
    assert [row["a"] for row in Sheet(sheet).rows("a")] == texts


def test_a_workbook_needs_no_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    write_xlsx(path := tmp_path / "a.xlsx", Worksheet("A", ["a"], [{"a": "007"}]))
    page = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False)
    assert (page.to_python(), list(tmp_path.iterdir())) == ([["a"], ["007"]], [path])


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no limit on a file's size")
def test_a_full_disk_is_one_error_and_leaves_nothing(tmp_path):
    script = f"""
import pathlib, resource, xlsxwriter
from xraycad.errors import OutputError
from xraycad.study.io.tables import Worksheet, write_xlsx
resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))
for count in (1, 5000):
    try:
        sheet = Worksheet("A", ["a"], [{{"a": "text"}}] * count)
        write_xlsx(pathlib.Path({str(tmp_path)!r}, "a.xlsx"), sheet)
    except OutputError:
        print("refused")
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["refused"] * 2, "")
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "gbk"])
def test_saving_changes_only_the_given_cells(sheet, tmp_path, encoding):
    (tmp_path / "films").mkdir()
    (image := tmp_path / "films/a.png").touch()
    before = (
        "sep=;\n尘肺研究\nImage;Patient ID;;Reading;Sum\n"
        'Films\\a.png;="007"; "a;b";0/0;"=SUM(A1;A2)"\n\n'
        '"b.png";1.10;"two\nlines";1/0;=B4*2\n'
    )
    sheet.write_bytes(before.encode(encoding))
    put_row(sheet, {"image": image, "patient": "007", "reading": "1/1"}, key=["image"])
    assert sheet.read_bytes() == before.replace("0/0", "'1/1").encode(encoding)


def test_a_new_column_and_a_new_row_follow_the_sheets_habits(sheet):
    sheet.write_bytes(b"image;Pixel size (um)\r\na;=100+50")
    put_row(sheet, {"image": "b;c", "pixel_size": 0.2, "x": 1.5}, key=["image"])
    assert sheet.read_bytes() == b'image;Pixel size (um);x\r\na;=100+50;\r\n"b;c";0.2 mm;1,5\r\n'


def test_text_that_the_encoding_lacks_makes_the_sheet_utf_8(sheet):
    sheet.write_bytes("image,reader\na,Müller\n".encode("cp1252"))
    put_row(sheet, {"image": "b", "reader": "张三"}, key=["image"])
    assert sheet.read_bytes() == "image,reader\na,Müller\nb,张三\n".encode("utf-8-sig")


@pytest.mark.parametrize("content", ["", "image,patient,reading", "image,reader\n" + "x" * 300])
def test_a_sheet_with_no_usable_row_takes_readings(sheet, content):
    sheet.write_text(content)
    assert Grades.load(sheet, "a.png", "A") == (None, "")
    Grades({}, "1/0").save(str(sheet), "a.png", "7", "A")
    assert Grades.load(str(sheet), "a.png", "a") == (Grades({}, "1/0"), "7")


def test_parallel_saves_lose_no_row_also_through_a_link(sheet, tmp_path):
    (tmp_path / "elsewhere").mkdir()
    (link := tmp_path / "elsewhere/link.csv").symlink_to(sheet)
    images = [tmp_path / f"{n}.png" for n in range(16)]

    def save(n):
        images[n].touch()
        Grades({}, "1/0").save((sheet, link)[n % 2], images[n], str(n), "A")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(save, range(len(images))))
    assert link.is_symlink()
    for path in (sheet, link):
        assert sorted(row.path("image") for row in Sheet(path).rows("image")) == sorted(images)


def test_a_read_only_sheet_or_a_workbook_is_left_alone(sheet):
    write_xlsx(sheet, Worksheet("A", ["image"], [{"image": "a"}]))
    assert Grades.load(sheet, sheet.with_name("a"), "") == (Grades({}), "")
    before = sheet.read_bytes()
    with pytest.raises(InputError, match="is a workbook"):
        put_row(sheet, {"image": "b"}, key=["image"])
    sheet.chmod(0o444)
    with pytest.raises(OutputError, match="read-only"):
        put_row(sheet, {"image": "b"}, key=["image"])
    assert sheet.read_bytes() == before


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("zone_ru", "2-Jan"),
        ("overall", "1/3"),
        ("quality", "bad"),
        ("large_opacity", "D"),
        ("large_opacity_mm", "big"),
        ("aggregation", "#N/A"),
    ],
)
def test_a_grade_that_is_not_understood_is_not_absent(sheet, column, cell):
    sheet.write_text(f"image,reader,{column}\na.png,A,{cell}\n")
    with pytest.raises(InputError, match=f"'{cell}' in the column '{column}'"):
        Grades.load(sheet, sheet.with_name("a.png"), "A")


def test_grades_as_a_spreadsheet_saved_them(sheet):
    sheet.write_text(
        "image;reader;overall;quality;large_opacity;large_opacity_mm;aggregation\n"
        "a.png;A;Jan-00;2,0;b;20,5 x 11;TRUE\n"
    )
    expected = Grades({}, "1/0", 2, "B", (20.5, 11), True)
    assert Grades.load(sheet, sheet.with_name("a.png"), "A")[0] == expected


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: Grades(["1/0"]), "zones as a dict"),
        (lambda: Grades({"RU": ["1/0"]}), "profusion"),
        (lambda: Grades({}, quality="4"), "quality"),
        (lambda: Grades({}, aggregation="no"), "aggregation"),
        (lambda: Grades({}, large_opacity_mm=20), "two lengths"),
        (lambda: Grades({}, large_opacity_mm=(20, float("nan"))), "two lengths"),
        (lambda: Grades({}).save("a.csv", "a.png", 7, "A"), "patient as text"),
        (lambda: Grades({}).save(None, "a.png", "7", "A"), "sheet must be a path"),
        (lambda: Grades.load("a.csv", None, "A"), "image must be a path"),
    ],
)
def test_wrong_arguments_are_named(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
