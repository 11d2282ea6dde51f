"""Self-contained HTML pages. Every value is escaped, so users' text stays text."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import xraycad
from xraycad.output import write_bytes, write_text
from xraycad.study.io.tables import printable


@dataclass(frozen=True)
class Table:
    """A titled table of a report, with a sentence on how to read it."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    note: str = ""


@dataclass(frozen=True)
class Plot:
    """A vector figure of a report. It is also saved as NAME.svg."""

    name: str
    caption: str
    svg: bytes


def write_report(folder: Path, parts: Sequence[Table | Plot], **content: Any) -> None:
    """Write the report.html of a study, and its figures as files of their own."""
    for part in parts:
        if isinstance(part, Plot):
            write_bytes(folder / f"{part.name}.svg", part.svg)
    write_page(
        folder / "report.html", content.pop("template", "study.html"), parts=parts, **content
    )


def write_page(path: Path, template: str, **content: Any) -> None:
    """Fill a template of the templates folder."""
    write_text(path, printable(_templates().get_template(template).render(content)))


@cache
def _templates() -> Any:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    templates.filters |= {"embedded": _embedded, "cell": cell_text}
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    templates.globals |= {"disclaimer": xraycad.DISCLAIMER, "version": xraycad.__version__}
    return templates


def _embedded(picture: bytes) -> str:
    kind = {b"\x89P": "png", b"\xff\xd8": "jpeg"}.get(picture[:2], "svg+xml")
    return f"data:image/{kind};base64,{base64.b64encode(picture).decode()}"


def cell_text(value: Any) -> str:
    """Format a value for a reader: nothing for None, and only the digits that matter."""
    if isinstance(value, float):
        decimals = 3 if abs(value) <= 1 else 2 if abs(value) < 10 else 1
        return f"{value:.{decimals}f}"
    return "" if value is None else str(value)
