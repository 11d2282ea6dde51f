"""Finding a row's image without its path, and carrying its name into the results."""

import csv
import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from python_calamine import CalamineWorkbook

from dicom_files import PATIENT, write, write_slices
from xraycad import InputError, Sheet, read_volume
from xraycad.study.io.columns import is_personal
from xraycad.study.io.subgroups import row_for, subgroup_columns, subgroups

PIXELS = np.arange(16, dtype=np.uint16).reshape(4, 4)


@pytest.fixture
def rows_of(tmp_path):
    def read(*lines, column="image", images=None):
        (tmp_path / "a.csv").write_text("\n".join(lines), encoding="utf-8")
        return Sheet(tmp_path / "a.csv", images=images).rows(column)

    return read


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@given(
    st.dates(datetime.date(2000, 1, 1), datetime.date(2060, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y%m%d", "%Y/%m/%d 14:30", "%d.%m.%Y", "%d-%b-%y", "%B %d, %Y"]),
)
def test_a_date_in_any_clear_form(tmp_path_factory, day, form):
    (path := tmp_path_factory.getbasetemp() / "dates.csv").write_text(
        f"image;Study date\na;{day:{form}}"
    )
    assert Sheet(path).rows("image")[0].date() == day


def test_the_other_rows_show_whether_the_day_comes_first(rows_of):
    for other, month in (("25/04/2026", 4), ("04/25/2026", 3)):
        assert rows_of("image,date", "a,03/04/2026", f"b,{other}")[0].date().month == month
    for others in (["b,05/04/2026"], ["b,25/04/2026", "c,04/25/2026"]):
        with pytest.raises(InputError, match="day or the month first"):
            rows_of("image,date", "a,03/04/2026", *others)[0].date()
    assert {row.date() for row in rows_of("image,date", "a,46085", "b,2026年3月4日")} == {
        datetime.date(2026, 3, 4)
    }


@pytest.fixture
def films(tmp_path):
    folder = tmp_path / "films"
    for name, patient, date, accession, view in (
        ("pa", "007", "20260304", "0012", "PA"),
        ("side", "007", "20260304", "0012", "LL"),
        ("later", "007", "20270304", "", "PA"),
        ("one", "8", "20260305", "13", "PA"),
        ("two", "8", "20260305", "13", "PA"),
    ):
        fields = {"PatientID": patient, "StudyDate": date, "AccessionNumber": accession}
        write(folder / name, PIXELS, ViewPosition=view, **fields)
    (folder / "A77.png").write_bytes(b"\x89PNG")
    return folder


@pytest.mark.parametrize(
    ("cells", "found"),
    [
        ("12,,", "pa"),
        ("12,our code,", "pa"),
        (",7,2026-03-04", "pa"),
        ("99,7,2027-03-04", "later"),
        ("a77,,", "A77.png"),
        ("12,8,", "another patient"),
        ("99,7,2026-03-04", "No image matches"),
        (",7,", "No image matches"),
        ("13,,", "Several images"),
        ("12,7,2026-03-20", "pa"),
        ("12,,2026-03-05", "another date"),
        ("12,7,2025-03-04", "another date"),
    ],
)
def test_a_row_finds_its_one_image_or_says_why_not(rows_of, films, cells, found):
    (row,) = rows_of("Accession No,Patient ID,Exam date", cells, images=films)
    if (films / found).exists():
        assert row.path("image") == films / found
        assert len(row.header.unlisted) == 5
    else:
        with pytest.raises(InputError, match=found):
            row.path("image")


def test_a_reused_or_mistyped_accession_never_joins_two_patients(rows_of, tmp_path):
    for name, date, accession in (("a", "20250101", "1"), ("b", "20260101", "1"), ("c", "", "2")):
        write(
            tmp_path / "in" / name,
            PIXELS,
            PatientID=name,
            StudyDate=date,
            AccessionNumber=accession,
        )

    def found(*lines):
        rows = rows_of("accession,patient,date,image", *lines, images=tmp_path / "in")
        return [row["image"][-1:] for row in rows]

    assert found("1,W2,2026-01-01", "1,W1,2025-01-01") == ["b", "a"]
    assert found("1,a,", "1,b,", "2,absent,") == ["a", "b", ""]
    assert found("2,W1,", "2,W2,") == ["", ""]
    # The second reader's mistyped row must not leave the first reading as the final one.
    assert found("1,a,2025-01-01", "1,a,2025-10-01") == ["", ""]
    assert found("1,a,2025-01-01", "1,c,2025-01-01") == ["", ""]
    assert found(",a,,in/b", ",,2025-01-01,in/b", ",b,,in/b") == ["", "", "b"]


def test_personal_columns_are_known_by_their_headings():
    personal = (
        "Pt name",
        "EmployeeName",
        "Name of worker",
        "Miner",
        "Phone",
        "Patient full name",
        "Examinee birth date",
        "DOB (dd/mm/yyyy)",
        "Name (as on file)",
    )
    others = (
        "Enamel",
        "Site name",
        "File name",
        "Mine",
        "patient",
        "Unnamed: 0",
        "Receipt",
        "Plant name",
        "Sealer name",
    )
    assert [*filter(is_personal, (*personal, *others))] == [*personal]


def test_a_scan_is_found_by_its_series(rows_of, tmp_path):
    for n in (1, 2):
        fields = {"AccessionNumber": f"A{n}", "SeriesInstanceUID": f"1.2.{n}"}
        write_slices(tmp_path / "scans", np.full((3, 4, 4), n, np.uint16), prefix=f"S{n}", **fields)
    (row,) = rows_of("accession", "A2", column="scan", images=tmp_path / "scans")
    volume = read_volume(row.path("scan"))
    assert (volume.accession, volume.voxels.max(), len(row.header.unlisted)) == ("A2", 2, 1)


def test_a_sheet_without_paths_says_what_it_needs(rows_of, films):
    with pytest.raises(InputError, match="--images"):
        rows_of("accession,reading", "1,no")
    with pytest.raises(InputError, match="both patient and date"):
        rows_of("patient,reading", "1,no", images=films)


def test_a_batch_names_its_cases_by_id_and_never_by_name(run, chest, tmp_path):
    fields = {"PatientID": "W7", "StudyDate": "20260304", "AccessionNumber": "A1"}
    image = write(tmp_path / "in/a.dcm", chest.radiograph.pixels, PixelSpacing=[0.3] * 2, **fields)
    write(tmp_path / "in/b.dcm", PIXELS)
    (sheet := tmp_path / "roster.csv").write_text(
        "accession,Name,Date of birth,Site,status\nA1,Secret,1951-02-03,=Quarry,retired\nA9,,,,\n"
    )
    out = tmp_path / "out"
    run("pneumo", "screen", tmp_path / "in", "--sheet", sheet, "--out", out, "--jobs", 0)
    row = table(out / "results.csv")[0]
    columns = "patient_id", "study_date", "accession", "Site", "status", "sheet_status"
    assert [row[name] for name in columns] == [
        "W7",
        "2026-03-04",
        "A1",
        "'=Quarry",
        "ok",
        "retired",
    ]
    unmatched = [(line["accession"], line["file"]) for line in table(out / "unmatched.csv")]
    assert unmatched == [("A9", ""), ("", str(tmp_path / "in/b.dcm"))]
    book = CalamineWorkbook.from_path(out / "results.xlsx")
    results, summary, features = (
        book.get_sheet_by_name(n, load_merged_cells=False).to_python() for n in book.sheet_names
    )
    assert (len(results[0]) < 50, len(features[0]) > 300, summary[2]) == (True, True, ["Failed", 1])
    run("pneumo", "report", image, "--out", out)
    assert "<h1>Patient W7, 2026-03-04</h1>" in (out / "a.html").read_text()
    for file in (*out.glob("*.html"), *out.glob("*.csv")):
        assert not any(word in file.read_text() for word in (PATIENT, "Secret", "1951-02-03"))


def test_subgroups_hide_rare_values_and_divide_numbers(rows_of):
    lines = [
        f"a,{n},{'Quarry' if n % 2 else 'quarry' if n else 'Mr X'},{20 + n}" for n in range(18)
    ]
    rows = rows_of("image,patient,Site,Age", *lines)
    sizes = {c: {k: len(v) for k, v in subgroups(rows, c).items()} for c in ("site", "age")}
    assert sizes["site"] == {"Quarry": 17, "(rare values)": 1}
    assert sizes["age"] == {"up to 25": 6, "above 25, up to 31": 6, "above 31": 6}
    for wrong, message in (("patient", "identifies"), ("sex", "It has: image, patient")):
        with pytest.raises(InputError, match=message):
            subgroup_columns(rows[0].header, wrong)


def test_numbers_that_name_people_give_no_subgroups(rows_of):
    lines = [f"a,{n},{n},{70200 + n},{2000 + n % 8},{'AB'[n % 2]}" for n in range(18)]
    rows = rows_of("image,patient,Worker no,Badge,Hired,Reader", *lines)
    assert subgroup_columns(rows[0].header, "Hired") == {"Hired": "hired"}
    for column in ("Worker no", "Badge"):
        with pytest.raises(InputError, match="identifies"):
            subgroup_columns(rows[0].header, column)
    assert row_for(rows[:2], "reader")["reader"] == "(several values)"
