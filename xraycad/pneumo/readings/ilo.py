"""Readings in the ILO classification: parsing them from sheets, and reconciling readers."""

import datetime
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import combinations, product
from typing import Self

from xraycad.study.io.columns import normalised
from xraycad.study.io.dates import EXCEL_EPOCH
from xraycad.study.io.rows import whole_number_text, yes_or_no

PROFUSIONS = ("0/-", "0/0", "0/1", "1/0", "1/1", "1/2", "2/1", "2/2", "2/3", "3/2", "3/3", "3/+")

# Diameter of the rounded opacities p, q, r and width of the irregular ones s, t, u.
OPACITY_SIZES_MM = {
    "p": (0.9, 1.5),
    "q": (1.5, 3.0),
    "r": (3.0, 10.0),
    "s": (0.9, 1.5),
    "t": (1.5, 3.0),
    "u": (3.0, 10.0),
}
IRREGULAR_OPACITIES = "stu"
UNREADABLE = 4  # the lowest image quality
UNGRADED = "?"  # a large opacity with no category. It sorts before A.

_MONTHS = {"jan": "1", "feb": "2", "mar": "3", "mär": "3", "mrz": "3", "fév": "2", "ene": "1"}
_WORDS = {
    True: ("yes", "y", "true", "positive", "pos", "+", "abnormal", "是", "有", "阳性"),
    False: ("no", "n", "false", "negative", "neg", "normal", "否", "无", "阴性", "正常", "无尘肺"),
    None: ("u/r", "ur", "q4", "unreadable"),
}
_QUALITIES = {
    **dict.fromkeys(("good", "excellent", "i", "一级"), 1),
    **dict.fromkeys(("acceptable", "ok", "fair", "ii", "二级"), 2),
    **dict.fromkeys(("poor", "iii", "三级"), 3),
    **dict.fromkeys(("unacceptable", "iv", "四级", *_WORDS[None]), UNREADABLE),
}
_STAGE = re.compile(r"(?:stage ?|category ?|尘肺)?(0|o|i{1,3}|[123一二三壹贰叁])期?\+?")
_CATEGORIES = (
    ("0", "o"),
    ("1", "i", "一", "壹"),
    ("2", "ii", "二", "贰"),
    ("3", "iii", "三", "叁"),
)
_LARGE_OPACITY = re.compile(r"(?:^|[ ,;])([abc]|large opacity)$")
SHAPES_IN_READING = re.compile(r"\b[pqrstu] ?/ ?[pqrstu]\b")


@dataclass(frozen=True)
class Reading:
    """One reader's classification of one radiograph.

    Attributes:
        positive: true for 1/0 or more, a large opacity, a stage or a yes. It is None if the image
            is unreadable.
        profusion: the index in `PROFUSIONS`, or None unless the sheet gives it unambiguously.
        large_opacity: "A", "B", "C", `UNGRADED` or "".
        possible: the profusions that it may mean, if it is a category or a date. It may be empty.
    """

    positive: bool | None
    profusion: int | None = None
    large_opacity: str = ""
    possible: tuple[int, ...] = field(default=(), compare=False)

    @classmethod
    def graded(cls, profusion: int | None, large_opacity: str = "") -> Self:
        """The reading for an ILO profusion and a large-opacity category."""
        return cls(bool(large_opacity) or (profusion or 0) >= 3, profusion, large_opacity)


@lru_cache(maxsize=1024)
def parse_reading(text: str) -> Reading | None:
    """An ILO code, a GBZ stage or a yes or no, however it was typed; None if it is none of these.

    A code that a spreadsheet turned into a date is recovered. 1/2 and 2/1, or 2/3 and 3/2, then
    depend on that computer's language: such a reading is positive, with no profusion.
    """
    text = whole_number_text(normalised(text))
    if text in _WORDS[None]:  # first, since u/r is also a pair of shapes
        return Reading(None)
    text = SHAPES_IN_READING.sub("", text).removeprefix("ilo").strip(" ,;")
    for positive, words in _WORDS.items():
        if text in words:
            return Reading(positive)
    if stage := _STAGE.fullmatch(text):
        category = next(n for n, marks in enumerate(_CATEGORIES) if stage[1] in marks)
        return Reading(category > 0, possible=tuple(range(3 * category, 3 * category + 3)))
    large = ""
    if match := _LARGE_OPACITY.search(text):
        large = match[1].upper() if len(match[1]) == 1 else UNGRADED
        text = text[: match.start()].strip(" ,;")
        if not text:
            return Reading.graded(None, large)
    text = text.replace("_minus", "_-").replace("_plus", "_+")
    code = re.sub(r"^p?(\d) ?[/\\_-]? ?([\d+-])$", r"\1/\2", text)
    if code in PROFUSIONS:
        return Reading.graded(PROFUSIONS.index(code), large)
    if codes := _codes_behind_date(text):
        possible = tuple(sorted(map(PROFUSIONS.index, codes)))
        return Reading(True, possible[0] if len(possible) == 1 else None, large, possible)
    return None


def is_two_digit_code(text: str) -> bool:
    """Whether plain text is a profusion without its slash, such as 01 or `10 q/q`."""
    match = re.fullmatch(r"(\d)(\d)(?:[ ,;]+[abc])?", SHAPES_IN_READING.sub("", text).strip(" ,;"))
    return match is not None and f"{match[1]}/{match[2]}" in PROFUSIONS


def parse_large_opacity(text: str) -> Reading | None:
    """A category, a yes or a no; None if it is none of these."""
    text = normalised(text).removeprefix("category ")
    if text in ("", "-", "none", "absent"):
        return Reading(False)
    if (present := yes_or_no(text)) is not None:
        return Reading.graded(None, UNGRADED if present else "")
    reading = parse_reading(text)
    if reading is None or reading.positive is None or reading.profusion is not None:
        return None
    return Reading.graded(None, reading.large_opacity or UNGRADED) if reading.positive else reading


def parse_quality(text: str) -> int | None:
    """From 1 (good) to 4 (unreadable); None if it is neither a grade nor a grade's name."""
    text = normalised(text)
    grade = re.fullmatch(r"(?:q|grade |quality )?([1-4])(?:[.,]0|级|\W+[a-z]+\W*)?", text)
    return int(grade[1]) if grade else _QUALITIES.get(text)


def _codes_behind_date(text: str) -> set[str]:
    """The codes that a spreadsheet could have turned into this date."""
    if re.fullmatch(r"\d{5}", text):
        text = str(EXCEL_EPOCH + datetime.timedelta(int(text)))
    text = re.sub(r"[ t]0?0:00(:00)?$", "", text)
    named = re.sub(r"[^\W\d_]{3,}", lambda month: _MONTHS.get(month[0][:3], "?"), text)
    if named == text and not re.search(r"\d+\D+\d+\D+\d|月", text):
        return set()  # two bare numbers are a mistyped code, not a date
    if not re.fullmatch(r"\d[\d ./年月日,-]+", named):
        return set()
    parts = [int(part) for part in re.findall(r"\d+", named)]
    year = None
    if len(parts) == 3 or parts[-1] in (0, 2000) or parts[0] == 2000:
        year = parts.pop(0 if parts[0] > 31 else -1)
    if year in (0, 2000) and set(parts) == {1}:
        return {"1/0"}
    either = {f"{a}/{b}" for a, b in (parts, parts[::-1])} if len(parts) == 2 else set()
    return either & set(PROFUSIONS[4:])


def spreadsheet_safe_code(profusion: int) -> str:
    """A profusion spelled so that no spreadsheet takes it for a date: 1/0 is P1_0."""
    return "P" + PROFUSIONS[profusion].replace("/", "_").replace("-", "minus").replace("+", "plus")


def reading_text(reading: Reading, spell: Callable[[int], str] = PROFUSIONS.__getitem__) -> str:
    """A reading as a code with its large opacity, or else as yes or no."""
    large = reading.large_opacity.replace(UNGRADED, "large opacity")
    if reading.profusion is None:
        return large or ("yes" if reading.positive else "no")
    return f"{spell(reading.profusion)} {large}".strip()


def reconcile_readers(readings: Sequence[tuple[str, Reading]]) -> Reading | None:
    """Reconcile readings with their readers' names. A named reader cannot second their own."""
    by_reader: dict[str | int, list[Reading]] = {}
    for number, (name, reading) in enumerate(readings):
        by_reader.setdefault(name or number, []).append(reading)
    votes: list[Reading] = []
    for own in by_reader.values():
        final = reconcile(own)
        votes += [final] if final else own
    return reconcile(votes)


def reconcile(readings: Sequence[Reading]) -> Reading | None:
    """The final classification by 42 CFR 37.53, or None where it needs another reading.

    Two readings that agree give the higher one. Otherwise any agreeing pair among the first three
    decides, the highest if there are several, and after that the median of five. A yes or a no
    agrees with any reading of its class. A category must agree in every profusion that it may mean.
    """
    if len(readings) == 1:
        return readings[0]
    for count in (2, 3):
        agreed = [
            max(pair, key=_severity) for pair in combinations(readings[:count], 2) if _agree(*pair)
        ]
        if agreed:
            return max(agreed, key=_severity)
    return sorted(readings[:5], key=_severity)[2] if len(readings) >= 5 else None


def _agree(first: Reading, second: Reading) -> bool:
    if first.large_opacity or second.large_opacity:
        return bool(first.large_opacity and second.large_opacity)
    pairs = product(
        *(r.possible if r.profusion is None else [r.profusion] for r in (first, second))
    )
    is_close = all(a // 3 == b // 3 or abs(a - b) == 1 for a, b in pairs)
    return first.positive == second.positive and is_close


def _severity(reading: Reading) -> tuple[str, bool, int]:
    return reading.large_opacity, bool(reading.positive), reading.profusion or 0
