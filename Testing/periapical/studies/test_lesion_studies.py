import csv
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import ndimage

from xraycad import Grid, InputError, Mask, Volume, Workers, periapical, read_volume
from xraycad.imaging.volume_files import mask_bytes, volume_bytes
from xraycad.periapical.studies.outcome_report import outcome_of

GRID = Grid.aligned((48,) * 3, 0.5, (-11.75,) * 3)


def ball(radius_mm, center=(0, 0, 0)):
    return Mask(GRID.distance_mm(center) < radius_mm, GRID)


@pytest.fixture
def case(tmp_path):
    """Writes a scan of one patient's bone with a hole, and its mask. Returns their two cells."""

    def write(name, mask, patient=0, date=""):
        bone = ndimage.gaussian_filter(np.random.default_rng(patient).normal(size=GRID.shape), 1.5)
        voxels = np.where(mask.voxels, 0, 600 + 2000 * bone)
        (tmp_path / f"{name}.nrrd").write_bytes(volume_bytes(Volume(voxels, GRID, date=date)))
        (tmp_path / f"{name}.seg.nrrd").write_bytes(mask_bytes(mask))
        return f"{name}.nrrd,{name}.seg.nrrd"

    return write


@pytest.mark.parametrize(
    ("finding", "change", "expected"),
    [
        ("healed", -100, ("success", "no")),
        ("smaller", -80, ("success", "yes")),
        ("smaller", -79.9, ("healing", "yes")),
        ("smaller", -50, ("healing", "no")),
        ("no measurable change", -5, ("unchanged", "no")),
        ("larger", 90, ("enlarged", "no")),
    ],
)
def test_the_rule_for_an_outcome(finding, change, expected):
    visit = {"finding": finding, "change_percent": change, "limit_percent": 10}
    assert tuple(outcome_of(visit, 80).values()) == expected


def test_outcomes_of_an_untidy_sheet(case, tmp_path):
    first, half, small = (case(f"r{radius}", ball(radius)) for radius in (4, 3, 2))
    (sheet := tmp_path / "visits.csv").write_text(
        "scan,mask,patient,tooth,date,verdict,healed,Arm\n"
        f"{small},7,36,2027-01-10,healed,,\n"
        f"{first},007,36,2026-01-10,,,A\n"
        f"{half},007,36.0,10.07.2026,,,\n"
        f"{first},007,37,2026-01-10,,,\n"
        f"{case('apart', ball(2, (8, 0, 0)))},007,37,2027-01-10,,,\n"
        f"{first},8,11,2026-01-10,,,\n"
        f"{first},8,11,2027-01-10,,,\n"
        f"{first},9,11,2026-01-10,,,\n"
        f"{small},9,11,soon,,,\n"
        f"{first},10,11,2026-01-10,,,\n"
        "r2.nrrd,,10,11,2027-01-10,,yes,\n"
    )
    result = periapical.outcomes(sheet, out := tmp_path / "out", workers=Workers(0))
    with (out / "results.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert [(r["row"], r["interval_days"], r["outcome"]) for r in rows[:3]] == [
        *(("3", "0", ""), ("4", "181", "healing"), ("2", "365", "success"))
    ]
    for row, radius in zip(rows[1:3], (3, 2), strict=True):
        expected = 100 * (ball(radius).volume_mm3 / ball(4).volume_mm3 - 1)
        assert float(row["change_percent"]) == pytest.approx(expected)
    assert (rows[0]["change_percent"], rows[0]["Arm"], rows[2]["verdict"]) == ("", "A", "healed")
    for number, words in (
        (4, "same tooth"),
        (6, "same scan"),
        (7, "not a date"),
        (8, "not a date"),
    ):
        assert (words in rows[number]["reasons"], rows[number]["change_percent"]) == (True, "")
    assert (rows[-1]["volume_mm3"], rows[-1]["outcome"]) == ("0.0", "success")
    assert (result.figures["followed"], result.figures["with_outcome"]) == (5, 2)
    stricter = periapical.outcomes(sheet, out, success_percent=95, workers=Workers(0))
    assert stricter.figures["outcomes"] == {
        "success": 1,
        "healing": 1,
        "unchanged": 0,
        "enlarged": 0,
    }


def test_a_mistake_in_a_visits_row_never_gives_an_outcome_in_silence(case, tmp_path):
    first, half, small = (
        case(f"r{radius}", ball(radius), date=date)
        for radius, date in ((4, "2026-01-10"), (3, "2026-07-10"), (2, "2027-01-10"))
    )
    (sheet := tmp_path / "visits.csv").write_text(
        "scan,mask,patient,tooth,date\n"
        f"{first},1,45,2026-01-10\n{half},1,4.5,2026-07-10\n{small},1,,2027-01-10\n"
        f"{first},2,45,2026-01-10\n{small},2,45,2026-07-10\n{small},2,45,2027-01-10\n"
        f"{first},3,45,2026-01-10\nr2.nrrd,,3,54,2027-01-10\n,,1,,\n"
    )
    result = periapical.outcomes(sheet, tmp_path / "out", workers=Workers(0))
    rows = sorted(result.rows, key=lambda row: row["row"])
    assert [row.get("outcome") for row in rows[:6]] == [
        None,
        "healing",
        "success",
        *[None] * 3,
    ]
    assert "another interval" in rows[4]["reasons"]
    assert "same scan" in rows[5]["reasons"]
    assert any("Check the tooth" in line and "rows 8." in line for line in result.messages)


def test_another_patients_scan_is_not_compared_on_the_users_word(case, tmp_path):
    scans = [
        replace(read_volume(tmp_path / case(name, ball(4), seed).split(",")[0]), patient_id=name)
        for name, seed in (("ours", 0), ("theirs", 1), ("renumbered", 0))
    ]
    lesion = periapical.measure(scans[0], ball(4))
    other, same = (periapical.follow_up(lesion, scans[0], scan, healed=True) for scan in scans[1:])
    assert (other.finding, "Patient IDs" in other.reasons[0]) == (None, True)
    assert (same.finding, "Patient IDs" in same.notes[-1]) == ("healed", True)


@pytest.mark.parametrize(
    ("sessions", "sign"),
    [("Baseline Repeat", 1), ("15/02/2026 02/03/2026", 1), ("T10 T2", -1), ("2.0 1.0", -1)],
)
def test_the_sessions_give_the_order_of_repeats(case, tmp_path, sessions, sign):
    lines = ["scan,mask,patient,tooth,reader,session"]
    for n in range(3):
        scan = case(f"scan{n}", ball(2 + n), n).split(",")[0]
        for k, session in enumerate(sessions.split()[: 2 if n else 1]):
            mask = case(f"m{n}{k}", ball(2 + n + k / 2)).split(",")[1]
            lines.append(f"{scan},{mask},{n},11,Ann,{session}")
    (sheet := tmp_path / "a.csv").write_text("\n".join(lines))
    found = periapical.reliability(sheet, tmp_path / "out", workers=Workers(0))
    (pair,) = found.figures["pairs"].values()
    assert np.sign(pair["bland_altman_mm3"]["bias"].value) == sign
    assert any(line.endswith("Their rows are 2.") for line in found.messages)


def test_a_structure_that_has_no_distance_is_named(case, tmp_path):
    lesion = periapical.measure(tmp_path / case("a", ball(3)).split(",")[0], ball(3))
    far = Mask(ball(2).voxels, Grid.aligned(GRID.shape, 0.5, (300, 0, 0)))
    for mask, words in ((ball(0), "Sinus is empty"), (far, "Sinus is more than")):
        with pytest.raises(InputError, match=words):
            lesion.with_anatomy(structures={"Sinus": mask})


def test_reliability_pairs_readings_by_lesion_and_not_by_order(case, tmp_path):
    lines, volumes = [], []
    for n, radius in enumerate((1.7, 2.5, 3, 4.5, 5)):
        scan = case(f"scan{n}", ball(radius), n).split(",")[0]
        masks = ball(radius), ball(radius + 0.3), ball(radius, (0.5, 0, 0))
        volumes.append([mask.volume_mm3 for mask in masks[:2]])
        for k, (reader, mask) in enumerate(zip(("Ann", "Bo", "ann"), masks, strict=True)):
            lines.append(
                (
                    k == 2,
                    -n,
                    f"{scan},{case(f'm{n}{k}', mask).split(',')[1]},P{n // 4},{n},{reader}",
                )
            )
    lines.append((True, 9, "scan0.nrrd,absent.nrrd,P9,1,Bo"))
    text = "\n".join(["scan,mask,patient,tooth,reader", *(line[2] for line in sorted(lines))])
    (sheet := tmp_path / "readers.csv").write_text(text)
    periapical.reliability(sheet, out := tmp_path / "out", workers=Workers(0))
    found = json.loads((out / "reliability.json").read_text())
    # For two readers, the mean squares follow from the sums and the differences.
    sums, differences = np.sum(volumes, axis=1), np.diff(volumes)[:, 0]
    between, error, bias = sums.var(ddof=1) / 2, differences.var(ddof=1) / 2, differences.mean()
    assert found["icc"] == pytest.approx(
        (between - error) / (between + error + bias**2 - 2 * error / 5)
    )
    readers, repeats = found["pairs"].values()
    assert readers["bland_altman_mm3"]["bias"][0] == pytest.approx(bias)
    assert (found["lesions"], repeats["icc"][0], 0.8 < repeats["dice"][0] < 0.95) == (5, 1, True)
    assert not any(word in (out / "report.html").read_text() for word in (">Ann", "Bo<", "scan0"))
    sheet.write_text("\n".join(text.splitlines()[:3]))
    with pytest.raises(InputError, match="two or more lesions"):
        periapical.reliability(sheet, out, workers=Workers(0))


def test_the_anatomy_reaches_the_result_of_the_command(run, case, tmp_path):
    scan, mask = (tmp_path / name for name in case("a", ball(3)).split(","))
    (canal := tmp_path / "canal.seg.nrrd").write_bytes(mask_bytes(ball(2, (0, 0, -8)), "Canal"))
    more = (
        "--structures",
        canal,
        "--expansion",
        "--jaw-direction=1,1,0",
        "--patient",
        "P7",
        "--tooth",
        36,
    )
    printed = run("periapical", "segment", scan, "--mask", mask, *more, "--out", tmp_path / "out")
    found = json.loads((tmp_path / "out/result.json").read_text())
    assert found["distances_mm"] == {"Canal": pytest.approx(3, abs=0.25)}
    assert found["mesiodistal_mm"] == pytest.approx(6, abs=0.5)
    assert "Periapical index: 4 + E" in printed
    assert "<h1>Patient P7, tooth 36</h1>" in (tmp_path / "out/report.html").read_text()
