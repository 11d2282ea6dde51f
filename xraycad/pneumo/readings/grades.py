"""A reader's grades of one radiograph, and their row in a sheet."""

import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any, Self

from xraycad.errors import InputError, as_path, expect
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.form import (
    PLEURA,
    parse_pleura,
    parse_shape_size,
    parse_symbols,
    pleura_questions,
    pleura_text,
)
from xraycad.pneumo.readings.gbz import Stage, stage_of
from xraycad.pneumo.readings.ilo import (
    PROFUSIONS,
    SHAPES_IN_READING,
    UNGRADED,
    UNREADABLE,
    parse_large_opacity,
    parse_quality,
    parse_reading,
    spreadsheet_safe_code,
)
from xraycad.study.io.columns import normalised
from xraycad.study.io.rows import FINGERPRINT, Row
from xraycad.study.io.sheet_editing import get_row, put_row

LARGE_OPACITIES = ("", "A", "B", "C")
_ZONE_COLUMNS = {zone: f"zone_{zone.lower()}" for zone in ZONES}
_COLUMNS = (
    *("patient", "quality", "overall", "large_opacity", "large_opacity_mm", "aggregation"),
    *("shape_size", "pleura", "symbols"),
)
FORM_COLUMNS = (*_COLUMNS[1:], *_ZONE_COLUMNS.values(), "questions", "gbz_stage", "gbz_caveats")
_CLEAR, _FIRST_POSITIVE = PROFUSIONS.index("0/0"), PROFUSIONS.index("1/0")
_LARGE_ABOVE_MM, _CATEGORY_A_MM = 10, 50
_MOST_ROWS_NAMED = 20
_AXES = re.compile(r"(\d+(?:[.,]\d+)?)(?: ?(?:mm)? ?[x\u00d7*] ?(\d+(?:[.,]\d+)?))? ?(?:mm)?")

File = str | PathLike[str]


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
        shape_size: the primary and the secondary letter of the small opacities, such as "q/t".
        pleura: the pleural findings by the names in `PLEURA`, such as `{"plaque_face_on": "R"}`.
        symbols: the ILO symbols, such as `("em", "tb")`.
    """

    zones: Mapping[str, str]
    overall: str = ""
    quality: int = 0
    large_opacity: str = ""
    large_opacity_mm: tuple[float, float] = (0, 0)
    aggregation: bool = False
    shape_size: str = ""
    pleura: Mapping[str, str] = field(default_factory=dict)
    symbols: Sequence[str] = ()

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
        expect(self.shape_size, str, "The shape and size must be text")
        expect(self.pleura, Mapping, "The pleura must be a dict")
        expect(self.symbols, Iterable, "The symbols must be a list")
        symbols = (
            self.symbols if isinstance(self.symbols, str) else " ".join(map(str, self.symbols))
        )
        for name, parsed in {
            "large_opacity_mm": axes,
            "shape_size": parse_shape_size(self.shape_size),
            "pleura": parse_pleura(";".join(f"{k}={v}" for k, v in self.pleura.items() if v)),
            "symbols": parse_symbols(symbols),
        }.items():
            object.__setattr__(self, name, parsed)

    @property
    def is_complete(self) -> bool:
        """Whether the reader has finished, so that a score can no longer influence them."""
        graded = len(self.zones) == len(ZONES) and bool(self.overall)
        return self.quality == UNREADABLE or (graded and self.quality > 0)

    def stage(self) -> Stage:
        """The GBZ 70-2015 stage, from the highest category and the number of affected zones."""
        large = self.large_opacity, self.large_opacity_mm
        return stage_of(self.zones, self.quality, *large, self.aggregation or "ax" in self.symbols)

    def questions(self) -> list[str]:
        """A sentence for each contradiction among the grades. The reader should look again."""
        questions = [*self._profusion_questions(), *pleura_questions(self.pleura)]
        long_mm = max(self.large_opacity_mm)
        if self.large_opacity and 0 < long_mm <= _LARGE_ABOVE_MM:
            questions.append(
                f"A large opacity is longer than {_LARGE_ABOVE_MM} mm, but this is not."
            )
        if long_mm > _LARGE_ABOVE_MM and not self.large_opacity:
            questions.append("The large opacity has a size, but no category.")
        if self.large_opacity == "A" and long_mm > _CATEGORY_A_MM:
            questions.append(f"A large opacity above {_CATEGORY_A_MM} mm is B or C, not A.")
        if self.quality == UNREADABLE and (self.overall or self.zones or self.large_opacity):
            questions.append(
                "The image has the quality 4 (unreadable), so its grades are not used."
            )
        return questions

    def _profusion_questions(self) -> Iterator[str]:
        """The overall profusion is a judgement of the affected zones, so it lies among them."""
        if not self.overall:
            return
        overall, zones = (
            PROFUSIONS.index(self.overall),
            list(map(PROFUSIONS.index, self.zones.values())),
        )
        affected = [zone for zone in zones if zone >= _FIRST_POSITIVE]
        if len(zones) == len(ZONES) and overall > max(*zones, _CLEAR) + 1:
            highest = PROFUSIONS[max(zones)]
            yield f"The overall profusion is {self.overall}, but no zone is above {highest}."
        elif len(zones) == len(ZONES) and affected and overall < min(affected) - 1:
            lowest = PROFUSIONS[min(affected)]
            yield (
                f"The overall profusion is {self.overall}, but each affected zone is {lowest} or "
                "more."
            )
        if overall <= _CLEAR and (self.shape_size or self.aggregation or "ax" in self.symbols):
            yield f"Small opacities are described, but the overall profusion is {self.overall}."

    def with_changes(self, before: "Grades", after: "Grades") -> Self:
        """These grades with each field and each zone in which two others differ, as in `after`."""
        fields = {name: now for name, now in vars(after).items() if now != vars(before)[name]}
        zones = dict(self.zones)
        for zone in ZONES:
            if after.zones.get(zone) != before.zones.get(zone):
                zones[zone] = after.zones.get(zone, "")
        fields["zones"] = {zone: code for zone, code in zones.items() if code}
        return replace(self, **fields)

    def opacity_facts(self) -> list[tuple[str, str]]:
        """What was entered about a large opacity and about aggregation, by name."""
        size = "{:g} x {:g} mm".format(*self.large_opacity_mm) if any(self.large_opacity_mm) else ""
        facts = [("Large opacity", self.large_opacity), ("Size of the large opacity", size)]
        facts.append(("Aggregation", "yes" if self.aggregation else ""))
        return [fact for fact in facts if fact[1]]

    def form_facts(self) -> list[tuple[str, str]]:
        """The shape and size, the pleura and the symbols that were entered, by their names."""
        facts = [("Shape and size", self.shape_size), ("Symbols", " ".join(self.symbols))]
        facts += [
            (name.replace("_", " ").capitalize(), self.pleura.get(name, "")) for name in PLEURA
        ]
        return [fact for fact in facts if fact[1]]

    @classmethod
    def load(
        cls, sheet: File, image: File, reader: str, fingerprint: str | None = None
    ) -> tuple[Self | None, str]:
        """Read the grades that `save` wrote.

        Args:
            sheet: the .csv sheet.
            image: the path of the radiograph.
            reader: the name of the reader.
            fingerprint: that of the radiograph. By default it is taken from the file.

        Returns:
            The grades and the patient's code, or None and "" if the sheet has no such row.

        Raises:
            InputError: if a cell of that row cannot be understood.
        """
        key = film_key(as_path(image, "The image"), fingerprint)
        key["reader"] = _text(reader, "reader")
        row = get_row(as_path(sheet, "The sheet"), key, [*_COLUMNS, *_ZONE_COLUMNS.values()])
        if row is None:
            return None, ""
        return cls.of_row(row), row.text("patient")

    @classmethod
    def of_row(cls, row: Row) -> Self:
        """Read the grades in a row of a sheet. An `InputError` names a cell that is not valid."""
        quality = parse_quality(row["quality"]) if row["quality"] else 0
        if quality is None:
            raise row.problem("quality", "is not a quality from 1 (good) to 4 (unreadable)")
        large = parse_large_opacity(row["large_opacity"])
        if large is None or large.large_opacity == UNGRADED:
            raise row.problem("large_opacity", "is not A, B, C or no")
        axes = _AXES.fullmatch(normalised(row["large_opacity_mm"]) or "0")
        if axes is None:
            raise row.problem("large_opacity_mm", "is not two lengths in mm, such as 20 x 10")
        long_mm, short_mm = (float(axis.replace(",", ".")) for axis in axes.groups("0"))
        return cls(
            {zone: _code(row, column) for zone, column in _ZONE_COLUMNS.items() if row[column]},
            _code(row, "overall") if row["overall"] else "",
            quality,
            large.large_opacity,
            (long_mm, short_mm),
            bool(row.flag("aggregation")),
            _parsed(row, "shape_size", parse_shape_size, "two letters from p to u, such as q/t"),
            _parsed(row, "pleura", parse_pleura, "a list such as plaque_face_on=R"),
            _parsed(row, "symbols", parse_symbols, "a list of ILO symbols, such as em tb"),
        )

    def save(
        self,
        sheet: File,
        image: File,
        patient: str,
        reader: str,
        fingerprint: str | None = None,
        **more: Any,
    ) -> None:
        """Add this reading to a training sheet, or replace this reader's earlier one.

        Args:
            sheet: the .csv sheet. It is created if it does not exist.
            image: the path of the radiograph.
            patient: the code of the patient.
            reader: the name of the reader.
            fingerprint: see `load`. It is saved, in case another film later gets the same path.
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
        if (
            max(self.large_opacity_mm) > _LARGE_ABOVE_MM
            and not self.large_opacity
            and reading != "U/R"
        ):
            reading = f"{overall} large opacity".strip()  # its category has not been given
        stage = self.stage()
        film = film_key(as_path(image, "The image"), fingerprint)
        row = {"image": film["image"], "patient": patient, "reader": reader}
        row |= {"reading": reading, "quality": str(self.quality or ""), "overall": overall}
        for zone, column in _ZONE_COLUMNS.items():
            code = self.zones.get(zone)
            row[column] = spreadsheet_safe_code(PROFUSIONS.index(code)) if code else ""
        row["large_opacity"] = self.large_opacity
        row["large_opacity_mm"] = "{:g} x {:g}".format(*self.large_opacity_mm)
        row["aggregation"] = "yes" if self.aggregation else "no"
        row |= {"shape_size": self.shape_size, "pleura": pleura_text(self.pleura)}
        row |= {"symbols": " ".join(self.symbols), "questions": " ".join(self.questions())}
        row |= {"gbz_stage": stage.name, "gbz_caveats": " ".join(stage.caveats)}
        put_row(as_path(sheet, "The sheet"), row | more | film, key=[*film, "reader"])


def film_key(image: Path, fingerprint: str | None = None) -> dict[str, Any]:
    """The cells by which a sheet knows a film. See `Grades.load`."""
    if fingerprint is None:
        from xraycad.imaging.radiograph_files import file_fingerprint  # a stage needs no decoder

        fingerprint = file_fingerprint(image)
    return {"image": image, FINGERPRINT: fingerprint} if fingerprint else {"image": image}


def _text(text: object, what: str) -> str:
    if not isinstance(text, str):
        raise InputError(f"Give the {what} as text, not as {type(text).__name__}.")
    return text.strip()


def _parsed[T](row: Row, column: str, parse: Callable[[str], T], expected: str) -> T:
    try:
        return parse(row[column])
    except InputError as error:
        raise row.problem(column, f"is not {expected}") from error


def grades_in(row: Row) -> list[Grades]:
    """Each reader's grades in a row of any sheet. `symbols_2` belongs to `reading_2`."""
    endings = [name.removeprefix("reading") for name in row.cells if name.startswith("reading_")]
    others = (
        replace(row, cells={name: row[name + ending] for name in ("reading", *FORM_COLUMNS)})
        for ending in endings
        if f"reading{ending}" in row.header.ours.values()
    )
    return [_one_readers_grades(own) for own in (row, *others)]


def _one_readers_grades(row: Row) -> Grades:
    """The column `reading` may stand for `overall`."""
    # These two belong to the reading itself, and have more spellings there than `of_row` takes.
    cells = {
        name: cell for name, cell in row.cells.items() if name not in ("quality", "large_opacity")
    }
    grades = Grades.of_row(replace(row, cells=cells))
    reading, large = parse_reading(row["reading"]), parse_large_opacity(row["large_opacity"])
    if reading and reading.profusion is not None and not grades.overall:
        grades = replace(grades, overall=PROFUSIONS[reading.profusion])
    category = max(found.large_opacity if found else "" for found in (reading, large))
    shapes = SHAPES_IN_READING.search(normalised(row["reading"])) if grades.overall else None
    return replace(
        grades,
        large_opacity=category.replace(UNGRADED, ""),
        shape_size=grades.shape_size or (shapes[0] if shapes else ""),
    )


def contradiction_warnings(rows: Sequence[Row]) -> list[str]:
    """A warning that names the rows whose grades contradict each other, if there are any."""
    numbers = []
    for row in rows:
        with suppress(InputError):
            if any(grades.questions() for grades in grades_in(row)):
                numbers.append(str(row.number))
    if not numbers:
        return []
    return [
        f"Some readings contradict themselves ({len(numbers)}), such as those in the rows "
        f"{', '.join(numbers[:_MOST_ROWS_NAMED])}. They were used as they are. To see why, run "
        "'xraycad pneumo reconcile'."
    ]


def _code(row: Row, column: str) -> str:
    reading = parse_reading(row[column])
    if reading is None or reading.profusion is None:
        raise row.problem(
            column,
            "is not a clear profusion. Write it in the form P1_2, which Excel does not change "
            "into a date",
        )
    return PROFUSIONS[reading.profusion]


def saved_patient(sheet: Path, image: Path, reader: str, fingerprint: str) -> str:
    """The patient of the row that `Grades.save` would replace; empty if there is none."""
    row = get_row(sheet, film_key(image, fingerprint) | {"reader": reader.strip()}, ["patient"])
    return row["patient"] if row else ""
