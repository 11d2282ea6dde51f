"""The dates of a sheet, in the forms in which people and spreadsheets write them."""

import datetime
import re
from collections.abc import Iterable
from contextlib import suppress

from xraycad.study.io.columns import normalised

EXCEL_EPOCH = datetime.date(1899, 12, 30)
SAME_VISIT_DAYS = 31  # a sheet may give the day of the appointment, and not that of the image
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_TIME = re.compile(r"[ t]\d\d?:\d\d.*")
_YEAR_FIRST = re.compile(r"(\d{4})(?:(\d\d)(\d\d)|[-/.年 ]+(\d\d?)[-/.月 ]+(\d\d?)日?)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/. ]) ?(\d\d?)\2 ?(\d{4}|\d\d)")
_NAMED = re.compile(
    r"(?:(\d\d?)(?:st|nd|rd|th)?[-/. ]*([a-z]{3,9})|([a-z]{3,9})[-/. ]*(\d\d?)(?:st|nd|rd|th)?)"
    r"[-/., ]+(\d{4}|\d\d)"
)


def meanings(text: str) -> dict[str, datetime.date]:
    """The dates that a text may mean.

    The keys are "day" and "month" for the part that comes first, or "any" if that is certain.
    """
    text = _TIME.sub("", normalised(text)).removesuffix(".0")
    if re.fullmatch(r"[2-6]\d{4}", text):
        return {"any": EXCEL_EPOCH + datetime.timedelta(int(text))}
    parts: dict[str, list[str]] = {}
    if match := _YEAR_FIRST.fullmatch(text):
        parts["any"] = list(filter(None, match.groups()))
    elif match := _YEAR_LAST.fullmatch(text):
        first, separator, second, year = match.groups()
        if separator == ".":  # no country puts the month first with dots
            parts["any"] = [year, second, first]
        else:
            parts = {"day": [year, second, first], "month": [year, first, second]}
    elif (match := _NAMED.fullmatch(text)) and (name := (match[2] or match[3])[:3]) in _MONTHS:
        parts["any"] = [match[5], str(_MONTHS.index(name) + 1), match[1] or match[4]]
    found = {}
    for order, numbers in parts.items():
        year, month, day = map(int, numbers)
        with suppress(ValueError):
            found[order] = datetime.date(year + 2000 if year < 100 else year, month, day)
    return found


def order_of(texts: Iterable[str]) -> str:
    """Whether a column puts the "day" or the "month" first. It is empty if that is not shown."""
    shown = {next(iter(found)) for found in map(meanings, texts) if len(found) == 1} - {"any"}
    return shown.pop() if len(shown) == 1 else ""
