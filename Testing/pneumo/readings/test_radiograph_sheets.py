import click
import pytest
from click.testing import CliRunner

from xraycad import InputError
from xraycad.cli import options
from xraycad.pneumo import ZONES, Grades
from xraycad.pneumo.classifier.comparisons import agreement_table
from xraycad.pneumo.readings.sheet import read_image_readings
from xraycad.study.io.sheets import Sheet, column_notes
from xraycad.study.training.cohort import Exclusions


@pytest.fixture
def read(tmp_path):
    """Each line is another image's, unless the header names the images itself."""

    def read(header, *lines, **choices):
        if not header.startswith("image,"):
            header = f"image,patient,{header}"
            lines = [f"{n}.png,{n},{line}" for n, line in enumerate(lines)]
        (tmp_path / "a.csv").write_text("\n".join([header, *lines]), encoding="utf-8")
        read.left_out = Exclusions()
        return read_image_readings(Sheet(tmp_path / "a.csv", **choices), read.left_out)

    return read


def signs(images):
    return "".join("?" if i.final is None else "+" if i.final.positive else "-" for i in images)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("0 1 10 11 21", "--+++"),
        ("0.0 1.0 10.0", "--+"),
        ("00 01 10", "--+"),
        ("0 1 1", "-++"),
        ("0 1 2 3", "-+++"),
        ("0/1 1 1/0", "-++"),
    ],
)
def test_the_other_readings_decide_what_1_means(read, cells, expected):
    assert signs(read("reading", *cells.split())) == expected


@pytest.mark.parametrize(
    "lines", ["1, 01, 10,", "1, 3, 10,", "1, yes, 10,", "1,0 0,10", "2, 10,", "1, 5,"]
)
def test_an_ambiguous_scale_stops_the_run(read, lines):
    with pytest.raises(InputError, match=r"could be the negative code 01|12-point scale"):
        read("reading,reading_2", *lines.split())


def test_a_label_settles_an_ambiguous_1_and_leaves_large_opacities_alone(read):
    lines = "reading,large_opacity", "1,0", "01,1", "10,"
    assert signs(read(*lines, labels={"1": "0/1"})) == "-++"
    assert signs(read(*lines, labels={"1": "yes"})) == "+++"


def test_blank_readers_count_only_when_blanks_have_a_meaning(read):
    lines = "reading,reading_2,reading_3", ",1/0,", ",,"
    assert signs(read(*lines, labels={"": "no"})) == "--"
    assert signs(read(*lines)) == "+"


def test_an_error_value_is_not_a_blank(read):
    assert signs(read("reading", "#N/A", "", labels={"": "no"})) == "-"
    assert "spreadsheet error" in read.left_out.in_full()[0]


def test_repeated_options(tmp_path):
    (path := tmp_path / "a.csv").write_text("image,patient,Li,Ng (1=yes),Wu\na,1,0/1,0/1,1/1\n")

    @click.command()
    @options.sheet
    def command(sheet):
        (image,) = read_image_readings(sheet, Exclusions())
        click.echo(f"{len(image.by_reader)}{signs([image])}")

    def run(*words):
        return CliRunner().invoke(command, [str(path), *words])

    assert run(*(f"--column=reading={n}" for n in ("Li", "Ng (1=yes)", "Wu"))).output == "3-\n"
    assert run("--column=reading=Wu", "--column=reading=wu").output == "1+\n"
    assert "two meanings" in run("--label=x=yes", "--label=x=no").output
    assert "Choose one" in str(run("--column=patient=Li", "--column=patient=Wu").exception)


@pytest.mark.parametrize(
    ("header", "line", "expected"),
    [
        ("reading,Large opacities", "0/1,A", "+"),
        ("reading,Large opacities", ",A", "+"),
        ("reading,reading_2,large_opacity_2", "0/1,0/1,B", "?"),
        ("reading,reading_2,large_opacity,large_opacity_2", "0/1,0/1,B,", "?"),
        ("reading,reading_2,large_opacity", "0/1,0/1,B", "+"),
        ("Reading 1,Reading 2,large_opacity,large_opacity_2", "0/1,0/1,A,B", "+"),
        ("reading,reading B", "0/1,1/0", "?"),
        ("reading A,reading B,Reading C", "1/0,0/1,0/0", "-"),
        ("reading,quality", "0/0,4", ""),
        ("reading,Film quality", "0/0,U/R", ""),
        ("reading,quality", "0/0,7", ""),
        ("reading,quality", "0/0,3 (poor)", "-"),
        ("reading,reading_2,quality,quality_2", "0/0,1/1,4,2", "+"),
        ("reading,Reading date,Reading time", "0/0,2026-01-02,2", "-"),
    ],
)
def test_columns_that_are_meant_for_us_count(read, header, line, expected):
    assert signs(read(header, line)) == expected


@pytest.mark.parametrize(
    ("typed", "cell", "option", "used", "ignored"),
    [
        ("Final reading", "1/1", "reading_2", "?", {"reading": "reading"}),
        ("Reader 2", "1/1", "reading_2", "?", {"reading": "reading"}),
        ("PMF", "B", "large_opacity", "+", {"large_opacity": ""}),
        ("Quality of film", "4", "quality", "", {"quality": ""}),
    ],
)
def test_a_look_alike_that_could_change_a_label_stops_the_run(
    read, typed, cell, option, used, ignored
):
    lines = f"reading,{typed}", f"0/0,{cell}"
    with pytest.raises(InputError, match=f'--column "{option}={typed}"'):
        read(*lines)
    assert signs(read(*lines, columns={option: typed})) == used
    assert signs(read(*lines, columns=ignored)) == "-"


def test_a_large_opacity_of_no_reader_stops_the_run(read):
    with pytest.raises(InputError, match="belongs to no reading"):
        read("reading,large_opacity_2", "0/0,A")


def test_our_own_columns_raise_no_alarm(tmp_path):
    grades = Grades(dict.fromkeys(ZONES, "0/1"), "0/1", 2, large_opacity_mm=(2, 1))
    grades.save(tmp_path / "a.csv", tmp_path / "a.png", "7", "A")
    (image,) = read_image_readings(Sheet(tmp_path / "a.csv"), Exclusions())
    assert signs([image]) == "-"
    assert not any("looks like" in note for note in column_notes([image.row]))


def test_inverted_is_understood_or_listed(read):
    cells = ["TRUE", "Y", "1", "no", "0", "", "maybe"]
    images = read("reading,inverted", *(f"0/0,{cell}" for cell in cells))
    assert [image.inverted for image in images] == [True, True, True, False, False, None]
    assert "'maybe' in the column 'inverted' is neither yes nor no" in read.left_out.in_full()[0]


def test_any_row_may_describe_its_image_but_rows_must_agree(read, tmp_path):
    header = "image,patient,reading,mask,Pixel size (mm),inverted,scanner"
    lines = "a,007,0/0,,,,", "a,7,0/0,m.png,0.2,yes,Van", "b,8,0/0,,0.2,,", "b,8,0/0,,0.3,,"
    (image,) = read(header, *lines)
    stated = image.lungs, image.pixel_size_mm, image.inverted, image.scanner
    assert stated == (tmp_path / "m.png", 0.2, True, "Van")
    assert ["differ in the column pixel_size" in r for r in read.left_out.in_full()] == [True] * 2


def test_a_reading_that_is_not_understood_leaves_no_label_to_the_other_reader(read):
    images = read("image,patient,reading", "a,1,0/1", "a,1,1/3", "b,2,0/1", "b,2,")
    assert [image.path.name for image in images] == ["b"]
    assert [row.number for row, _, _ in read.left_out.entries] == [3, 2, 5]


@pytest.mark.parametrize("names", [("", ""), ("A", "a"), ("A", "B")])
def test_kappa_needs_no_reader_names(read, names):
    pairs = [("1/1", "1/1")] * 9 + [("0/0", "0/0")] * 9 + [("1/1", "0/0"), ("0/0", "1/1")]
    lines = [f"{n},{n},{names[k]},{pair[k]}" for n, pair in enumerate(pairs) for k in (0, 1)]
    table = agreement_table(read("image,patient,reader,reading", *lines), {})
    assert table.rows[0][1:3] == (20, pytest.approx(0.8))


def test_equal_readings_under_no_name_outvote_a_third(read):
    assert signs(read("image,patient,reading", "a,1,0/1", "a,1,1/0", "a,1,0/1")) == "-"


def test_spellings_of_a_path_are_one_image(read, tmp_path):
    (tmp_path / "films").mkdir()
    (tmp_path / "films/a.png").touch()
    paths = "films/a.png", "Films\\A.PNG", "films/../films/a.png", tmp_path / "films/a.png"
    (image,) = read("image,patient,reading", *(f"{path},1,0/0" for path in paths))
    assert len(image.by_reader) == 4


def test_each_shareable_cause_quotes_nothing(read):
    header = "image,patient,Smith,large_opacity,quality,pixel_size,inverted"
    lines = [
        *(f"{n},P,{'0/0,' if n else ''}{',' * (n - 1)}Smith" for n in range(5)),
        *("Smith" * 99 + ",P,0/0", "a,,0/0", "b,Smith,", "c,Smith,U/R"),
        *("d,Smith,0/0", "d,Jones,0/0", "e,Smith,0/0", "e,Smith,2/2"),
    ]
    read(header, *lines, columns={"reading": "Smith"})
    assert len(read.left_out.entries) == len(lines)
    causes = [cause for _, cause in read.left_out.to_share()]
    assert len(set(causes)) == 11
    assert all(cause and "smith" not in cause.lower() for cause in causes)
