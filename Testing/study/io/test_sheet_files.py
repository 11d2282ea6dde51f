"""Sheets as files: text, workbooks, columns and paths."""

import io
import tomllib
import zipfile
from pathlib import Path

import pytest
import python_calamine
import xlsxwriter
from packaging.requirements import Requirement

from xraycad import InputError
from xraycad.study.io.rows import patient_key
from xraycad.study.io.sheets import Sheet, column_notes, refuse_look_alikes

LESION = ("patient", "diagnosis", "diagnosis_2", "mask", "x", "inner", "voxel_size", "scanner")


@pytest.fixture
def rows_of(tmp_path):
    def rows(text, encoding="utf-8", **options):
        (tmp_path / "a.csv").write_bytes(text.encode(encoding))
        return Sheet(tmp_path / "a.csv", **options).rows("scan", optional=LESION)

    return rows


@pytest.fixture
def book(tmp_path):
    """A workbook whose first worksheet has a header; `book.rows()` closes and reads it."""
    book = xlsxwriter.Workbook(path := tmp_path / "a.xlsx")
    book.page = book.add_worksheet("Cases")
    book.page.write_row(0, 0, ["scan", "patient"])

    def rows(replace=(b"", b""), **options):
        if not book.fileclosed:
            book.close()
        with (
            zipfile.ZipFile(io.BytesIO(path.read_bytes())) as old,
            zipfile.ZipFile(path, "w") as new,
        ):
            for name in old.namelist():
                new.writestr(name, old.read(name).replace(*replace))
        return Sheet(path, **options).rows("scan", "patient")

    book.rows = rows
    return book


def cases(rows):
    return [(row["scan"], row["patient"]) for row in rows]


def test_a_merged_cell_holds_for_each_of_its_rows(book):
    book.page.merge_range("A2:A3", "a.nrrd")
    book.page.write_column("B2", ["P1", "P2", "P3"])
    assert cases(book.rows()) == [("a.nrrd", "P1"), ("a.nrrd", "P2"), ("", "P3")]


def test_a_hidden_worksheet_is_read_only_by_name(book):
    book.page.write_row("A2", ["new", "P1"])
    old = book.add_worksheet("Old")
    old.write_row("A1", ["scan", "patient", "who"])
    old.write_row("A2", ["old", "P2"])
    old.hide()
    assert cases(book.rows()) == [("new", "P1")]
    assert cases(book.rows(worksheet="old")) == [("old", "P2")]
    with pytest.raises(InputError, match=r"no column who.*Hidden.*Old"):
        book.rows(columns={"patient": "who"})
    with pytest.raises(InputError, match="It has: Cases, Old"):
        book.rows(worksheet="Other")


@pytest.mark.parametrize("saved", [b"<v>0</v>", b"<v></v>", b""])
def test_a_formula_with_no_saved_value_is_neither_blank_nor_zero(book, saved):
    book.page.write_column("A2", ["a", "b", "c"])
    book.page.write_formula("B2", "=3+4")
    book.page.write_formula("B3", "=3+4", None, 7)
    book.page.write_formula("B4", "=NA()", None, "#N/A")
    first, second, third = book.rows(replace=(b"</f><v>0</v>", b"</f>" + saved))
    with pytest.raises(InputError, match="no saved value"):
        first.require("patient")
    assert second.require("patient") == "7"
    with pytest.raises(InputError, match=r"#N/A.*spreadsheet error"):
        third.require("patient")


def test_numbers_are_read_as_their_format_shows_them(book):
    book.page.write("A2", 7, book.add_format({"num_format": "000"}))
    book.page.write("B2", 7, book.add_format({"num_format": '"P-"00'}))
    book.page.write_row("A3", [7, 7.25], book.add_format({"num_format": "0.0"}))
    assert cases(book.rows()) == [("007", "P-07"), ("7", "7.25")]


def test_a_far_cell_is_refused_before_the_rectangle_is_allocated(book):
    book.page.write_row("A2", ["a", "P1"])
    book.page.write("XFD5001", "x")
    with pytest.raises(InputError, match="column XFD and row 5001"):
        book.rows()


def test_far_formatting_and_a_near_stray_cell_do_no_harm(book):
    book.page.write_row("A2", ["a", "P1"])
    book.page.write("Z2", "x")
    book.page.write_blank("XFD5001", None, book.add_format({"bold": True}))
    assert cases(rows := book.rows()) == [("a", "P1")]
    assert column_notes(rows) == ["These columns were not used: column 26 (no name)."]


def test_a_panic_of_the_library_is_an_input_error(book, monkeypatch):
    class Panicking:
        def from_filelike(self):
            raise type("PanicException", (BaseException,), {})

    monkeypatch.setattr(python_calamine, "CalamineWorkbook", Panicking)
    with pytest.raises(InputError, match="may be damaged"):
        book.rows()


@pytest.mark.parametrize(
    "text",
    [
        "sep=:\nscan:patient\na:P1\n",
        ",,scan,patient\n,,a,P1\n,,Scan,Patient\n",
        "Scan:,CBCT\nscan,patient\na,P1\n",
        'scan,patient,notes,notes\na,P1,"red, hot, sore, big,\nand old",other\n',
        "scan,patient\na,P1\0\n",
        "Scan file;Patient ID\na;P1\n",
    ],
)
def test_odd_but_clear_text(rows_of, text):
    assert cases(rows_of(text)) == [("a", "P1")]


@pytest.mark.parametrize("notes", [('"old', "new"), ('"', '"'), ('"old', '"new"')])
def test_a_stray_quote_swallows_no_row(rows_of, notes):
    with pytest.raises(InputError, match="Line 2 of the sheet opens a quot"):
        rows_of("scan,patient,notes\na,P1,{}\nb,P2,{}\n".format(*notes))


@pytest.mark.parametrize(("text", "encoding"), [("阳性", "gbk"), ("Müller", "cp1252")])
def test_one_word_in_an_older_encoding(rows_of, text, encoding):
    assert cases(rows_of(f"scan,patient\na,{text}\n", encoding)) == [("a", text)]


@pytest.mark.parametrize(
    ("typed", "cell"),
    [
        ("Voxel size (mm)", "0.15"),
        ("voxel size mm", "0.15"),
        ("VoxelSize [µm]", "150"),
        ("voxel size in cm", "0.015"),
        ("voxel_size", "150 um"),
    ],
)
def test_a_length_is_read_in_its_stated_unit(rows_of, typed, cell):
    (row,) = rows_of(f"scan,{typed}\na,{cell}\n")
    assert (row.millimetres("voxel_size"), column_notes([row])) == (0.15, [])


def test_voxels_are_not_millimetres(rows_of):
    assert not rows_of("scan,x (px)\na,5\n")[0]["x"]
    with pytest.raises(InputError, match="not a length in mm"):
        rows_of("scan,x (px)\na,5\n", columns={"x": "x (px)"})[0].millimetres("x")


def test_unused_columns_are_listed_and_look_alikes_pointed_out(rows_of):
    rows = rows_of("scan,Diagnosis 2,Scan date,Age,Scaner\na,cyst,today,50,X\n")
    assert rows[0]["diagnosis_2"] == "cyst"
    assert column_notes(rows) == [
        "These columns were not used: 'Age', 'Scaner'.",
        "The column 'Scaner' looks like the column 'scanner'. "
        'To use it, add --column "scanner=Scaner".',
    ]


def test_a_second_column_of_diagnoses_needs_a_choice(rows_of):
    def checked(**columns):
        rows = rows_of("scan,diagnosis,Final diagnosis\na,granuloma,cyst\n", columns=columns)
        refuse_look_alikes(rows, "diagnosis", lambda row, name: row[name] == "cyst")
        return rows[0]["diagnosis"]

    with pytest.raises(InputError, match=r'"diagnosis=Final diagnosis".*"diagnosis=diagnosis"'):
        checked()
    assert checked(diagnosis="Final diagnosis") == "cyst"
    assert checked(diagnosis="diagnosis") == "granuloma"


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"patient": ["a", "b"]}, "both 'a' and 'b'"),
        ({"patient": "a", "Patient": "b"}, "both 'a' and 'b'"),
        ({"patient": "a", "mask": "A"}, "two meanings"),
        ({"patinet": "a"}, "not a column that XRayCAD reads"),
    ],
)
def test_choices_that_conflict_are_refused(rows_of, columns, cause):
    with pytest.raises(InputError, match=cause):
        rows_of("scan,a,b\n1,2,3\n", columns=columns)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([None], "sheet must be a path"),
        (["a.csv", ["scan"]], "`columns` as a dict"),
        (["a.csv", {"scan": 1}], "`columns` as a dict"),
        (["a.csv", {}, 0], "worksheet by its name"),
        (["a.csv", {}, None, {1: "cyst"}], "`labels` as a dict"),
        (["a.csv", {}, None, {"x": "yes", "X": "no"}], "two meanings"),
    ],
)
def test_wrong_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Sheet(*arguments)


def test_a_path_may_be_text():
    assert Sheet("a.csv").path == Sheet.of("a.csv").path == Path("a.csv")


def test_a_folder_is_listed_once_for_all_paths_in_another_case(rows_of, tmp_path, monkeypatch):
    (folder := tmp_path / "scans").mkdir()
    for n in range(20):
        (folder / f"s{n}.nrrd").touch()
    rows = rows_of("scan\n" + "".join(f"SCANS\\S{n}.NRRD\n" for n in range(20)))
    listed, iterdir = [], Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: listed.append(path) or iterdir(path))
    assert all(row.path("scan").samefile(folder / f"s{n}.nrrd") for n, row in enumerate(rows))
    assert len(listed) <= 2


@pytest.mark.parametrize("cell", ["x" * 300, "x" * 200_000, "a\0b"], ids=range(3))
def test_an_unusable_path_costs_only_its_row(rows_of, cell):
    bad, good = rows_of(f"scan\n{cell}\na.csv\n")
    with pytest.raises(InputError, match="not a valid path") as raised:
        bad.path("scan")
    assert len(str(raised.value)) < 300
    assert good.path("scan").exists()


def test_lost_paths_that_differ_in_case_never_become_one_file(rows_of, tmp_path):
    (tmp_path / "scan.nrrd").touch()
    rows = rows_of("scan\nD:\\P1\\Scan.nrrd\nD:\\P2\\scan.nrrd\n")
    assert not any(row.path("scan").exists() for row in rows)


def test_spellings_of_a_code_are_one_patient():
    groups = ["007 7 7.0", "P-007 p7 P_07", "70", "1-23", "12-3", "1.10", "1.1", "0 000", "Q7"]
    keys = [set(map(patient_key, group.split())) for group in groups]
    assert [len(key) for key in keys] == [1] * len(groups)
    assert len(set.union(*keys)) == len(groups)


def test_the_pydicom_that_uses_the_network_on_import_is_excluded():
    project = tomllib.loads((Path(__file__).parents[3] / "pyproject.toml").read_text())["project"]
    (pydicom,) = (r for r in map(Requirement, project["dependencies"]) if r.name == "pydicom")
    assert list(pydicom.specifier.filter(["3.0.0", "3.0.1"])) == ["3.0.1"]
