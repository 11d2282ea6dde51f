"""Recognising XRayCAD's columns in a sheet, however they are spelled."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import count

from xraycad.errors import InputError

UNITS_MM = {"mm": 1.0, "cm": 10.0, "um": 1e-3, "μm": 1e-3, "micron": 1e-3, "microns": 1e-3}
_LENGTHS = ("x", "y", "z", "inner", "outer", "pixel_size", "voxel_size")
_UNIT = re.compile(rf"(.+?)_(?:in_)?({'|'.join(UNITS_MM)})")
_NOT_MM = re.compile(r"(?:^|_)(?:px|pixels|voxels|inch|inches)$|_(?:pixel|voxel|vox|in|m|nm)$")
_READER = r"(\d+|[a-h])"
# Other spellings of our names, as patterns without separators.
_SPELLINGS = {
    **{name: f"{name}(file|path|filename|folder)" for name in ("scan", "image", "points")},
    "mask": "mask(file|path|filename)|lungs?mask",
    "patient": "patient(id|code|no|number)",
    "reader": "reader(id|code|name|initials)",
    "scanner": "scanner(id|name)",
    "tooth": "tooth(no|number)",
    "date": "(study|exam|examination|scan|film|visit|xray|cbct)date|dateof(study|exam|scan|visit)",
    "accession": "acc(ession)?(no|nr|num|number)",
    "inner": "innerradius",
    "outer": "outerradius",
    "pixel_size": "pixelspacing",
    "voxel_size": "voxelspacing",
    "diagnosis": "diagnosis1",
    "diagnosis_2": "(second|2nd)diagnosis",
    "reading": "readings",
    "large_opacity": "largeopacities",
    "quality": "(image|film|technical)quality|qualitygrade",
}
# Words that suggest a known column, but do not prove it.
_HINTS = {
    "reading": rf"\b(readings|read|profusion|ilo|consensus|reader ?{_READER})\b|密集度",
    "large_opacity": r"\b(large op\w*|pmf)\b|大阴影",
    "diagnosis": r"\b(diagnoses|histo(patho)?logy|pathology)\b|病理",
    "inverted": r"\b(invert|inverse|inversion|polarity)\b",
    "pixel_size": r"\bpixel\b",
    "voxel_size": r"\bvoxel\b",
}
# These make a column a remark about ours, as in "Reading date".
_REMARKS = re.compile(r"\b(date|time|years?|months|since|notes?|comments?|remarks?|by)\b")
# XRayCAD writes these beside the columns that they resemble.
_WRITTEN_BY_US = ("large_opacity_mm", "patient_id")
_PERSON = "(?:patient|^pt|worker|employee|miner|examinee|subject|participant|person|staff|client)s?"
_NAME = "(?:full|first|last|middle|family|given|legal|sur|fore|vor|nach)?names?"
_PERSONAL = re.compile(
    rf"(?!patient$){_PERSON}|(?:{_NAME}|and)+\d*|(?:pr[eé])?nom|born|ssn|tel|mobile"
    rf"|.*(?:{_PERSON}{_NAME}|nameof(?:the)?{_PERSON}|initials|birth|geburt|naissance|姓名|出生).*"
    rf"|(?:{_PERSON})?dob|.*(?:address|phone|email|passport|socialsec).*"
)


def normalised(text: str) -> str:
    """Convert text to lower case, with single spaces and no full-width or invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text)
        text = "".join(c for c in text if unicodedata.category(c) != "Cf")
    return " ".join(text.casefold().split())


def column_name(text: str) -> str:
    """Convert a column's name to lower case with underscores. The unit `(mm)` is dropped."""
    name = re.sub(r"[\s_-]+", "_", normalised(text).strip(" *:'\""))
    bare = re.sub(r"_?[(\[]mm[)\]]", "", name)
    return bare if bare in _LENGTHS else name


def _words(text: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", normalised(text)))


def is_personal(typed: str) -> bool:
    """Whether a column may hold a person's name, birth date or address, which no result shows."""
    without_remarks = re.sub(r"(?<=.)[(\[].*", "", typed)
    return bool(_PERSONAL.fullmatch(_words(without_remarks).replace("_", "")))


def is_personal_number(typed: str) -> bool:
    """Whether a column holds a person's number, such as "Worker no" or "MRN"."""
    letters = _words(typed).replace("_", "")
    return bool(
        re.fullmatch(rf"(?:{_PERSON}|record|chart|badge)(?:id|no|nr|number|code)|id|mrn", letters)
    )


def unit_mm(typed: str) -> float | None:
    """The unit that a column's name states, in mm; None if it cannot be converted."""
    words = _words(typed)
    if match := _UNIT.fullmatch(words):
        return UNITS_MM[match[2]]
    return None if _NOT_MM.search(words) else 1.0


@dataclass(frozen=True)
class Columns:
    """The columns that a command reads.

    Attributes:
        known: XRayCAD's names for the columns.
        by_reader: those that may be repeated with a reader's number or letter, as `reading_2`.
        chosen: the sheet's names for some of them, as the user gave them. An empty list means that
            the sheet has no such column.
    """

    known: Collection[str]
    by_reader: Collection[str]
    chosen: Mapping[str, Sequence[str]]

    def recognise(self, typed: str) -> str:
        """XRayCAD's name for a column that it recognises, or else an empty string."""
        words = _words(typed)
        if words in self.known:  # such as patient_id, which is also a spelling of patient
            return words
        unit = _UNIT.fullmatch(words)
        for name in self.known:
            letters = (unit[1] if unit and name in _LENGTHS else words).replace("_", "")
            spellings = f"(?:{name.replace('_', '')}|{_SPELLINGS.get(name, '(?!)')})"
            if re.fullmatch(spellings, letters):
                return name
            if name in self.by_reader and (
                match := re.fullmatch(f"{spellings}(?P<reader>{_READER})", letters)
            ):
                return f"{name}_{match['reader'].lstrip('0') or 0}"
        return ""

    def names(self, line: Sequence[str]) -> dict[int, str]:
        """XRayCAD's name for each recognised column of a header, by the column's index.

        The user's choice comes first, then the exact name, then another spelling if there is only
        one.
        """
        typed = {place: column_name(cell) for place, cell in enumerate(line) if cell}
        taken = {column_name(theirs) for several in self.chosen.values() for theirs in several}
        spelled: dict[str, list[int]] = {}
        for place, name in typed.items():
            ours = "" if name in taken else self.recognise(name)
            stem, _, reader = ours.rpartition("_")
            # With `--column reading=Final`, "Reading A" is not one more reader.
            if ours and ours not in self.chosen and not (stem in self.chosen and reader.isalpha()):
                spelled.setdefault(ours, []).append(place)
        names: dict[int, str] = {}
        for ours, places in spelled.items():
            exact = [place for place in places if typed[place] == ours]
            if exact or len(places) == 1:
                names |= dict.fromkeys(exact or places, ours)
        for ours, several in self.chosen.items():
            numbered = (f"{ours}_{number}" for number in count(2))
            free = (name for name in numbered if name not in spelled and name not in self.chosen)
            for order, theirs in enumerate(map(column_name, several)):
                places = [place for place, name in typed.items() if name == theirs]
                names |= dict.fromkeys(places, next(free) if order else ours)
        return names

    def missing(self, line: Sequence[str], required: Collection[str]) -> list[str]:
        """The required and the chosen columns that a header lacks, as the user would call them."""
        ours, typed = set(self.names(line).values()), {column_name(cell) for cell in line if cell}
        chosen = [theirs for several in self.chosen.values() for theirs in several]
        return sorted(
            [name for name in required if name not in ours and not self.chosen.get(name)]
            + [theirs for theirs in chosen if column_name(theirs) not in typed]
        )

    def resembles(self, typed: str) -> str:
        """The known column that an unused column looks like, unless the user has chosen one."""
        words = _words(typed)
        spaced = re.sub(r"(?<=[a-z])(?=\d)", " ", words.replace("_", " "))
        if words in _WRITTEN_BY_US or _REMARKS.search(spaced):
            return ""
        found = [self.recognise(typed)]
        found += [n for n in self.known if n in _HINTS and re.search(_HINTS[n], spaced)]
        named = [n for n in self.known if f" {n.replace('_', ' ')} " in f" {spaced} "]
        found += sorted(named, key=lambda name: name not in self.by_reader)
        found += get_close_matches(words.rstrip("_0123456789"), self.known, cutoff=0.8)
        ours = next(filter(None, found), "")
        return "" if ours in self.chosen or self.stem(ours) in self.chosen else ours

    def stem(self, name: str) -> str:
        """A name without its reader's number or letter."""
        stem = name.rpartition("_")[0]
        return stem if stem in self.by_reader and name not in self.known else name


def chosen_columns(
    names: Mapping[str, str | Sequence[str]], known: Collection[str], by_reader: Collection[str]
) -> dict[str, list[str]]:
    """Check the user's `--column` options, and index them by XRayCAD's exact names."""
    chosen: dict[str, list[str]] = {}
    owners: dict[str, str] = {}
    for typed, several in names.items():
        ours = Columns(known, by_reader, {}).recognise(typed) or column_name(typed)
        mine = chosen.setdefault(ours, [])
        for theirs in [several] if isinstance(several, str) else several:
            if owners.get(column_name(theirs), ours) != ours:
                raise InputError(
                    f"--column gives the column '{theirs}' two meanings. Give it only one."
                )
            if theirs.strip() and column_name(theirs) not in owners:
                owners[column_name(theirs)] = ours
                mine.append(theirs)
        if len(mine) > 1 and ours != "reading":
            raise InputError(
                f"--column {ours} is set to both '{mine[0]}' and '{mine[1]}'. Choose one of them."
            )
    return chosen
