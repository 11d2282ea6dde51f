"""A reader's grades of one radiograph, and the GBZ 70-2015 stage that follows from them.

This is the 2015 text without its amendment, and without the further routes for asbestos
exposure. A diagnosis also needs an exposure history and the exclusion of other disease.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

from xraycad.errors import InputError, as_path
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.ilo import (
    PROFUSIONS,
    UNREADABLE,
    parse_large_opacity,
    parse_quality,
    parse_reading,
    spreadsheet_safe_code,
)
from xraycad.study.io.columns import normalised
from xraycad.study.io.sheet_editing import get_row, put_row
from xraycad.study.io.sheets import Row

LARGE_OPACITIES = ("", "A", "B", "C")
_ZONE_COLUMNS = {zone: f"zone_{zone.lower()}" for zone in ZONES}
_COLUMNS = ("patient", "quality", "overall", "large_opacity", "large_opacity_mm", "aggregation")
_AXES = re.compile(r"(\d+(?:[.,]\d+)?)(?: ?(?:mm)? ?[x\u00d7*] ?(\d+(?:[.,]\d+)?))? ?(?:mm)?")

File = str | PathLike[str]


@dataclass(frozen=True)
class Stage:
    """A GBZ 70-2015 stage.

    Attributes:
        name: "I", "II", "III", "none" or "undecided".
        caveats: sentences that say why the stage is undecided or should be checked.
    """

    name: str
    caveats: tuple[str, ...] = ()

    def __str__(self) -> str:
        return " ".join([f"GBZ 70-2015 stage: {self.name}.", *self.caveats])


@dataclass(frozen=True)
class Grades:
    """The grades that a reader gave to one radiograph. A model's scores never affect them.

    Attributes:
        zones: the profusion of each zone that has been read, such as `{"RU": "1/0"}`.
        overall: the ILO profusion of the whole image. It is the reader's judgement, and need not be
            the highest zone's profusion.
        quality: the image quality, from 1 (good) to 4 (unreadable). It is 0 until it is entered.
        large_opacity: the ILO category "A", "B" or "C", or "" if there is no large opacity.
        large_opacity_mm: the long and the short axis of the largest opacity, or zeros.
        aggregation: whether small opacities have aggregated.
    """

    zones: Mapping[str, str]
    overall: str = ""
    quality: int = 0
    large_opacity: str = ""
    large_opacity_mm: tuple[float, float] = (0, 0)
    aggregation: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.zones, Mapping):
            raise InputError("Give the zones as a dict, such as {'RU': '1/0'}.")
        for name, given, allowed in (
            ("zone", self.zones, ZONES),
            ("profusion", self.zones.values(), PROFUSIONS),
            ("overall profusion", [self.overall], ("", *PROFUSIONS)),
            ("large opacity", [self.large_opacity], LARGE_OPACITIES),
            ("quality", [self.quality], range(UNREADABLE + 1)),
            ("aggregation", [self.aggregation], (False, True)),
        ):
            for value in given:
                if value not in allowed:
                    choices = ", ".join(str(choice) for choice in allowed if choice != "")
                    raise InputError(f"The {name} {value!r} is not one of {choices}.")
        axes = tuple(self.large_opacity_mm) if isinstance(self.large_opacity_mm, Iterable) else ()
        if len(axes) != 2 or not all(
            isinstance(a, Real) and 0 <= float(a) < math.inf for a in axes
        ):
            raise InputError("Give the large opacity's axes as two lengths in mm, such as 20, 10.")
        object.__setattr__(self, "large_opacity_mm", axes)

    @property
    def is_complete(self) -> bool:
        """Whether the reader has finished, so that a score can no longer influence them."""
        graded = len(self.zones) == len(ZONES) and bool(self.overall)
        return self.quality == UNREADABLE or (graded and self.quality > 0)

    def stage(self) -> Stage:
        """The GBZ 70-2015 stage, from the highest category and the number of affected zones."""
        if self.quality == UNREADABLE:
            return Stage("undecided", ("An image of quality 4 cannot be staged.",))
        if len(self.zones) < len(ZONES):
            return Stage("undecided", ("Grade all six zones.",))
        categories = [int(code[0]) for code in self.zones.values()]
        highest, extent = max(categories), sum(category > 0 for category in categories)
        long_mm, short_mm = sorted(self.large_opacity_mm, reverse=True)
        caveats = []
        if self.quality == 3:
            caveats.append("Quality 3 may not be used for a first diagnosis.")
        large = bool(self.large_opacity) or long_mm > 10
        if (long_mm >= 20 and short_mm > 10) or (
            highest == 3 and extent > 4 and (large or self.aggregation)
        ):
            return Stage("III", tuple(caveats))
        if large and not short_mm:
            return Stage(
                "undecided",
                ("Give the axes of the large opacity. From 20 x 10 mm, the stage is III.",),
            )
        if (highest == 2 and extent > 4) or (highest == 3 and extent >= 4):
            return Stage("II", tuple(caveats))
        if highest > 1:
            caveats.append(
                "No clause of the standard covers these grades, so this stage is an "
                "interpretation. Review the grades."
            )
        return Stage("I" if extent > 1 else "none", tuple(caveats))

    @classmethod
    def load(cls, sheet: File, image: File, reader: str) -> tuple[Self | None, str]:
        """Read the grades that `save` wrote.

        Args:
            sheet: the .csv sheet.
            image: the path of the radiograph.
            reader: the name of the reader.

        Returns:
            The grades and the patient's code, or None and "" if the sheet has no such row.

        Raises:
            InputError: if a cell of that row cannot be understood.
        """
        key = {"image": as_path(image, "The image"), "reader": _text(reader, "reader")}
        row = get_row(as_path(sheet, "The sheet"), key, [*_COLUMNS, *_ZONE_COLUMNS.values()])
        if row is None:
            return None, ""
        quality = parse_quality(row["quality"]) if row["quality"] else 0
        if quality is None:
            raise row.problem("quality", "is not a quality from 1 (good) to 4 (unreadable)")
        large = parse_large_opacity(row["large_opacity"])
        if large is None or (large.positive and not large.large_opacity):
            raise row.problem("large_opacity", "is not A, B, C or no")
        axes = _AXES.fullmatch(normalised(row["large_opacity_mm"]) or "0")
        if axes is None:
            raise row.problem("large_opacity_mm", "is not two lengths in mm, such as 20 x 10")
        long_mm, short_mm = (float(axis.replace(",", ".")) for axis in axes.groups("0"))
        grades = cls(
            {zone: _code(row, column) for zone, column in _ZONE_COLUMNS.items() if row[column]},
            _code(row, "overall") if row["overall"] else "",
            quality,
            large.large_opacity,
            (long_mm, short_mm),
            bool(row.flag("aggregation")),
        )
        return grades, row.text("patient")

    def save(self, sheet: File, image: File, patient: str, reader: str, **more: Any) -> None:
        """Add this reading to a training sheet, or replace this reader's earlier one.

        Args:
            sheet: the .csv sheet. It is created if it does not exist.
            image: the path of the radiograph.
            patient: the code of the patient.
            reader: the name of the reader.
            **more: values for further columns, by name.

        Raises:
            InputError: if the patient or the reader is blank.
            OutputError: if the sheet cannot be written.
        """
        patient, reader = _text(patient, "patient"), _text(reader, "reader")
        if not patient or not reader:
            raise InputError("A reading needs the patient's code and the reader's name.")
        overall = spreadsheet_safe_code(PROFUSIONS.index(self.overall)) if self.overall else ""
        reading = "U/R" if self.quality == UNREADABLE else f"{overall} {self.large_opacity}".strip()
        if max(self.large_opacity_mm) > 10 and not self.large_opacity and reading != "U/R":
            reading = "yes"  # a large opacity, though its category has not been given
        stage = self.stage()
        row = {"image": as_path(image, "The image"), "patient": patient, "reader": reader}
        row |= {"reading": reading, "quality": str(self.quality or ""), "overall": overall}
        for zone, column in _ZONE_COLUMNS.items():
            code = self.zones.get(zone)
            row[column] = spreadsheet_safe_code(PROFUSIONS.index(code)) if code else ""
        row["large_opacity"] = self.large_opacity
        row["large_opacity_mm"] = "{:g} x {:g}".format(*self.large_opacity_mm)
        row["aggregation"] = "yes" if self.aggregation else "no"
        row |= {"gbz_stage": stage.name, "gbz_caveats": " ".join(stage.caveats)}
        put_row(as_path(sheet, "The sheet"), row | more, key=("image", "reader"))


def _text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"Give the {what} as text, not as {type(text).__name__}.")
    return text.strip()


def _code(row: Row, column: str) -> str:
    reading = parse_reading(row[column])
    if reading is None or reading.profusion is None:
        raise row.problem(
            column,
            "is not a clear profusion. Write it in the form P1_2, which Excel does not change "
            "into a date",
        )
    return PROFUSIONS[reading.profusion]


def saved_patient(sheet: Path, image: Path, reader: str) -> str:
    """The patient of the row that `Grades.save` would replace; empty if there is none."""
    row = get_row(sheet, {"image": image, "reader": reader.strip()}, ["patient"])
    return row["patient"] if row else ""
