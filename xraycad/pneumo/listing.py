"""What the worklist of a batch shows of each radiograph."""

from collections.abc import Mapping, Sequence
from typing import Any

from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.pictures import HEAT_LEGEND
from xraycad.pneumo.report import NOT_REFERRED, NOT_SCORED, REFERRED, lead_of
from xraycad.study.io.case_names import HEADINGS, case_title
from xraycad.study.io.worklist import FAILED, REVIEW, Listed, Worklist

FILM_CAPTION = "This is a reduced copy of the chest. Classify the original image."
_HEADINGS = {
    "score": "Score",
    "threshold": "Threshold",
    "estimated_profusion": "Estimated profusion",
    "opacity_index": "Opacity index",
    **HEADINGS,
    "patient_id": "Patient ID",
    "device": "Device",
    "pixel_size_mm": "Pixel size (mm)",
    "model": "Model",
}
_SHOWN = (
    "file",
    "patient",
    "patient_id",
    "study_date",
    "accession",
    "score",
    "estimated_profusion",
)


def worklist_layout(carried: Sequence[str], *, has_model: bool) -> Worklist:
    """The layout, with the columns that were copied from a sheet."""
    headings = {name: heading for name, heading in _HEADINGS.items() if name != "scanner"}
    return Worklist(
        leads=[REFERRED, REVIEW, FAILED, NOT_REFERRED]
        if has_model
        else [REVIEW, FAILED, NOT_SCORED],
        headings=headings | {name: name for name in carried},
        shown=[*_SHOWN, "opacity_index"],
        filters=["study_date", "device", *carried],
        table=["Zone", *(["Score"] if has_model else []), "Opacity index"],
        legend=[
            HEAT_LEGEND,
            "A score below the threshold does not show that a radiograph is normal.",
        ],
    )


def listed(number: int, row: Mapping[str, Any]) -> Listed:
    """One row of the results as a case of the worklist."""
    case = Listed(number, case_title(row), lead_of(row["status"], row.get("finding")), row)
    if not (pictures := row.get("pictures")):
        return case
    names = ["score", "opacity_index"] if "model" in row else ["opacity_index"]
    zones = [(zone, *(row.get(f"{name}_{zone}") for name in names)) for zone in ZONES]
    return case._replace(
        small=pictures["zones"], large=[(pictures["film"], FILM_CAPTION)], table=zones
    )
