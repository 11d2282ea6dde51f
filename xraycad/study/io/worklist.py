"""A list of cases as one page that works offline, with search, filters and a view of each case."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from xraycad.study.io.pages import cell_text, write_page


class Lead(NamedTuple):
    """The words with which a result starts. `tone` is "finding", "review", "failed" or empty."""

    text: str
    tone: str = ""


REVIEW, FAILED = Lead("Review needed", "review"), Lead("Failed", "failed")


class Listed(NamedTuple):
    """One case of a worklist.

    Attributes:
        number: the number in the address of its view, such as `worklist.html#case-3`.
        title: its name.
        lead: its result in a few words.
        cells: its row of the results, which may have `reasons` and `notes`.
        small: the address of its picture in the list, if it has one.
        large: the address and the caption of each picture in its own view.
        table: the rows of a further table in that view.
    """

    number: int
    title: str
    lead: Lead
    cells: Mapping[str, Any]
    small: str = ""
    large: Sequence[tuple[str, str]] = ()
    table: Sequence[Sequence[Any]] = ()


@dataclass(frozen=True, kw_only=True)
class Worklist:
    """The layout of a worklist.

    Attributes:
        title: the title of the page.
        leads: every possible lead, in the order in which they are counted.
        headings: the heading of each column that a case's view shows.
        shown: the columns of the list, where they have a value. The first links to the case.
        filters: the columns by whose values the list can be filtered.
        table: the headings of each case's further table.
        legend: sentences that every case's view ends with.
    """

    title: str = "Worklist"
    leads: Sequence[Lead]
    headings: Mapping[str, str]
    shown: Sequence[str]
    filters: Sequence[str] = ()
    table: Sequence[str] = ()
    legend: Sequence[str] = ()

    def counts(self, cases: Sequence[Listed]) -> dict[Lead, int]:
        """The number of cases with each lead."""
        counted = Counter(case.lead for case in cases)
        return {lead: counted[lead] for lead in self.leads}

    def write(
        self, path: Path, cases: Sequence[Listed], warnings: Sequence[str], messages: Sequence[str]
    ) -> None:
        """Write the page, with the cases in this order."""
        columns = [
            name
            for name in self.headings
            if any(case.cells.get(name) not in (None, "") for case in cases)
        ]
        texts: dict[str, int] = {}  # thousands of cases share a few long sentences
        listed = []
        for case in cases:
            one = case._asdict() | {"lead": self.leads.index(case.lead)}
            one["cells"] = [cell_text(case.cells.get(name)) for name in columns]
            one["table"] = [list(map(cell_text, row)) for row in case.table] or None
            for name in ("reasons", "notes"):
                one[name] = texts.setdefault(case.cells.get(name, ""), len(texts))
            listed.append(one)
        data = {
            "cases": listed,
            "columns": columns,
            "headings": [self.headings[name] for name in columns],
            "shown": [name for name in self.shown if name in columns],
            "filters": [name for name in self.filters if name in columns],
            "texts": list(texts),
        } | {name: getattr(self, name) for name in ("leads", "table", "legend")}
        content = {"counts": self.counts(cases), "warnings": warnings, "messages": messages}
        write_page(path, "worklist.html", title=self.title, data=data, **content)
