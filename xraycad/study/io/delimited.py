"""Sheets that are saved as text (CSV and TSV), and how their cells stay text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

from xraycad.errors import ErrorKind, InputError

MAX_ROWS = 500_000
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "gb18030", "cp1252"]
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n|\n|\r)', re.IGNORECASE)
_MONTH = (
    r"(?:jan(?:uary?)?|feb(?:ruary?)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|o[ck]t(?:ober)?|nov(?:ember)?|de[cz](?:ember)?|mrz|märz?|mai|ju[nl]i)"
)
_TIME = r"(?:[\d:.,]+ ?[ap]m|[\d:.,]+ [ap]|\d+:[\d:.,]*)"
_RETYPED = re.compile(
    "|".join(
        [
            r"[=+\-@'].*",  # a formula, or text that starts with an apostrophe
            r"(?=.*\d)[\d\s.,:/%()$€£¥￥+\-年月日时分秒]+",  # a number, date, time or amount
            r"[\d.,]+e[+-]?\d+%?",
            rf"(?=.*\d)[\d ./-]*{_MONTH}[\d ./,-]*(?: {_TIME})?",
            rf"(?:[\d./-]+[ t])?{_TIME}",
            r"true|false|wahr|falsch|vrai|faux|#n/a|#[\w/]+[!?]",
        ]
    ),
    re.IGNORECASE | re.DOTALL,
)
# Numbers that come back as they were written, and UIDs, which are not taken for numbers.
_KEPT = re.compile(
    r"(?=-?.{1,11}$)(?:0|[1-9]\d*|-?(?!0\.0000)(?:0|[1-9]\d*)\.\d*[1-9])|\d+(?:\.\d+){4,}", re.ASCII
)


def escaped(cell: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula or convert."""
    return _escaped_text(cell) if isinstance(cell, str) else cell


@lru_cache(maxsize=1024)  # thousands of rows share a few long sentences
def _escaped_text(cell: str) -> str:
    if _KEPT.fullmatch(cell):
        return cell
    return f"'{cell}" if cell[:1].isspace() or _RETYPED.fullmatch(cell.strip()) else cell


def unescaped(cell: str) -> str:
    """Remove the marks that stop a spreadsheet from reading text as a number or a formula."""
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell.removeprefix("'")


def check_length(path: Path, rows: int) -> None:
    """Refuse a sheet with too many rows. `rows` includes the header."""
    if rows > MAX_ROWS + 1:
        raise InputError(
            f"{path.name} has more rows than the limit of {MAX_ROWS:,}.", ErrorKind.TOO_LARGE
        )


@dataclass(frozen=True)
class Delimited:
    """A sheet's text, with what it takes to save it again in the same way.

    Attributes:
        text: the rows.
        separators: the one that the file states, or else those that it may use.
        encoding: Python's name for it.
        prefix: any byte order mark and `sep=;` line, which a spreadsheet does not show.
    """

    text: str
    separators: str = ",;\t|"
    encoding: str = "utf_8"
    prefix: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read a sheet. A file with too many rows is refused before it is decoded."""
        with path.open(encoding="latin-1") as file:
            filled = (line for line in file if line.strip("\0\r\n,;\t "))
            check_length(path, sum(1 for _ in islice(filled, MAX_ROWS + 2)))
        if (sheet := cls.decode(path.read_bytes())) is None:
            raise InputError(f"{path.name} is not a CSV, TSV or xlsx sheet.")
        return sheet

    @classmethod
    def decode(cls, content: bytes) -> Self | None:
        """Decode a sheet's bytes. The result is None if they are not text."""
        from charset_normalizer import from_bytes

        # Codes and paths are in no language, and are rich in punctuation.
        matches = from_bytes(
            content, cp_isolation=_ENCODINGS, threshold=0.9, language_threshold=1.0
        )
        # Text is hardly ever valid UTF-8 by chance, however odd its names look.
        match = min(matches, key=lambda m: "utf_8" not in m.could_be_from_charset, default=None)
        if match is None:
            return None
        text = str(match).removeprefix("\ufeff")
        mark = "\ufeff" if match.bom and match.encoding != "utf_16" else ""  # utf_16 adds its own
        if stated := _SEPARATOR_LINE.match(text):
            return cls(text[stated.end() :], stated[1], match.encoding, mark + stated[0])
        return cls(text, encoding=match.encoding, prefix=mark)

    def encode(self) -> bytes:
        """Encode the sheet as it was saved, or as UTF-8 if that encoding cannot hold the text."""
        whole = self.prefix + self.text
        content = whole.encode(self.encoding, errors="replace")
        again = self.decode(content)
        if again and again.text == self.text:
            return content
        # Without the mark, Excel would open it in another encoding and save it damaged.
        return whole.removeprefix("\ufeff").encode("utf-8-sig", errors="backslashreplace")

    def records(self, separator: str) -> Iterator[tuple[list[str], str]]:
        """Each row's cells, and the row as it was saved."""
        csv.field_size_limit(max(csv.field_size_limit(), len(self.text)))
        source = io.StringIO(self.text, newline="")
        reader = csv.reader(source, delimiter=separator, skipinitialspace=True)
        start, line = 0, 1
        for cells in reader:
            saved = self.text[start : source.tell()]
            if reader.line_num > line and _swallows_rows(cells, saved, separator):
                raise InputError(
                    f"Line {line} of the sheet opens a quotation mark that is not closed."
                )
            start, line = start + len(saved), reader.line_num + 1
            yield cells, saved

    def lines(self, separator: str) -> Iterator[list[str]]:
        """Each row's cells."""
        return (cells for cells, _ in self.records(separator))


def _swallows_rows(cells: list[str], saved: str, separator: str) -> bool:
    """Whether a record of several lines comes from a stray quote, such as a ditto mark."""
    lines = io.StringIO(saved, newline="")
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return True
    for place, cell in enumerate(cells):
        first, *others = re.split(r"\r\n|\r|\n", cell)
        # The cell holds the end of one row, any whole rows, and the start of another.
        counts = [len(cells) - 1 - place, *[len(cells) - 1] * (len(others) - 1), place]
        if (
            others
            and separator in cell
            and [t.count(separator) for t in (first, *others)] == counts
        ):
            return True
    return False
