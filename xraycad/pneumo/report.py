"""The report page of a screened radiograph."""

from collections.abc import Mapping
from pathlib import Path

from xraycad.imaging.catalogue import stem_of
from xraycad.imaging.fingerprint import CaseIdentity
from xraycad.imaging.picture import encoded
from xraycad.output import write_bytes
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.pictures import HEAT_LEGEND, picture
from xraycad.pneumo.pipeline import ABOVE, BELOW, Screening
from xraycad.pneumo.readings.grades import Grades
from xraycad.status import Status
from xraycad.study.io.case_names import case_facts, case_title
from xraycad.study.io.pages import Table, write_page
from xraycad.study.io.result_folder import ResultFolder
from xraycad.study.io.worklist import FAILED, REVIEW, Lead

_MOST_PAGES = 100_000
REFERRED, NOT_REFERRED = Lead("Referral: above threshold", "finding"), Lead("Below threshold")
NOT_SCORED = Lead("Checked, but not scored")


def lead_of(status: str, finding: str | None) -> Lead:
    """The words with which a result starts. The status `ok` alone is no finding."""
    if status != Status.OK:
        return REVIEW if status == Status.REVIEW else FAILED
    return {ABOVE: REFERRED, BELOW: NOT_REFERRED, None: NOT_SCORED}[finding or None]


def zone_rows(screening: Screening) -> list[tuple[str, float | None, float | None]]:
    """Each zone's name, score and weight in the vote."""
    scores, model = screening.zone_scores, screening.model
    weights = model.vote.weights.tolist() if model and scores else [None] * len(ZONES)
    return [(zone, scores.get(zone), w) for zone, w in zip(ZONES, weights, strict=True)]


def _zone_table(screening: Screening) -> Table:
    indices = {zone: f"{index:.0f}" for zone, index in screening.zone_indices.items()}
    if not screening.zone_scores:
        return Table("Zones", ["Zone", "Opacity index"], list(indices.items()))
    rows = [(*row, indices[row[0]]) for row in zone_rows(screening)]
    return Table("Zones", ["Zone", "Score", "Weight", "Opacity index"], rows)


def report_stem(out: Path, image: Path, screening: Screening) -> str:
    """A page is named after its image. A number is added if that name is taken."""
    folder, stem = ResultFolder(out, [CaseIdentity(screening.fingerprint)]), stem_of(image)
    stems = (stem if n == 1 else f"{stem}-{n}" for n in range(1, _MOST_PAGES))
    return next((one for one in stems if folder.is_free(f"{one}.html")), stem)


def save_report(
    page: Path, image: Path, screening: Screening, exports: Mapping[str, bytes]
) -> None:
    """Write a page together with further files of the result, which are given by their names."""
    folder = ResultFolder(page.parent, [CaseIdentity(screening.fingerprint)])
    with folder.replacing([page.name]) as draft:
        write_report(draft / page.name, screening, case={"file": image.name})
        for name, content in exports.items():
            write_bytes(draft / name, content)


def write_report(
    path: Path,
    screening: Screening,
    grades: Grades | None = None,
    case: Mapping[str, str] | None = None,
) -> None:
    """Write a printable HTML page about one radiograph.

    Args:
        path: the file to write.
        screening: the result of `screen`.
        grades: the reader's grades, if they should be on the page.
        case: what names the case besides its file's header: `patient` or `file`.

    Raises:
        OutputError: if the file cannot be written.
    """
    model, chest, tables = screening.model, screening.chest, []
    legend = []
    if chest:
        size = f"{max(chest.pixel_size_mm):.3g} mm, from {chest.pixel_size_source}"
        facts: list[tuple[str, object]] = [("Pixel size", size)]
        if model and screening.score is not None:
            facts += [("Score", screening.score), ("Threshold", model.threshold)]
            facts.append(("Finding", screening.finding or "withheld until reviewed"))
        if screening.estimated_profusion:
            facts.append(("Estimated profusion", screening.estimated_profusion))
        facts.append(("Opacity index", f"{screening.opacity_index:.0f}"))
        tables += [Table("Result", [], facts), _zone_table(screening)]
        legend.append(HEAT_LEGEND)
        if chest.masses.any():
            legend.append("A pink line marks where there may be a large opacity.")
        else:
            legend.append(
                "The automatic check found no large opacity, but it easily misses one under 25 mm."
            )
    notes = [*legend, *screening.notes, screening.model_summary]
    cells = dict(screening.case) | {name: text for name, text in (case or {}).items() if text}
    tables.append(Table("Case", [], case_facts(cells)))
    if grades:
        rows = [(zone, grades.zones.get(zone)) for zone in ZONES]
        rows.append(("Overall (ILO)", grades.overall))
        if not (grades.large_opacity or any(grades.large_opacity_mm)):
            rows.append(("Large opacity", "none"))
        rows += grades.opacity_facts()
        rows += [("Quality", str(grades.quality or "")), *grades.form_facts()]
        tables.append(Table("Reader's grades", [], rows))
        notes = [*grades.questions(), str(grades.stage()), *notes]
    shown, lead = picture(screening), lead_of(screening.status, screening.finding)
    if model and model.demonstration and screening.finding:
        lead = Lead(f"{lead.text} (demonstration)", lead.tone)
    write_page(
        path,
        "case.html",
        title=case_title(cells),
        kind="Chest radiograph",
        lead=lead,
        status=screening.status,
        reasons=screening.reasons,
        picture=shown and encoded(shown, "JPEG"),
        tables=tables,
        notes=notes,
    )
