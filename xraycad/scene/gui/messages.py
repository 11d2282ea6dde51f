"""Messages and status cards, coloured by what they say. The colours suit both themes."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

import qt
from slicer.i18n import tr as _


class Tone(Enum):
    """The RGB colour of a kind of message. None is green, which would read as "healthy"."""

    PLAIN = (128, 128, 128)
    INFO = (50, 130, 220)
    FINDING = (170, 80, 220)
    REVIEW = (235, 160, 0)
    ERROR = (225, 50, 50)


@dataclass(frozen=True)
class Card:
    """The answer at the top of a panel: a short status, and the reason for it."""

    tone: Tone
    status: str
    reason: str = ""


def show_message(label: Any, text: str, tone: Tone = Tone.PLAIN) -> None:
    """Show a text in a label, or hide the label if there is none."""
    if text and tone is Tone.ERROR:
        text = _("Error: {cause}").format(cause=text)
    label.setText(text)
    label.setStyleSheet(f"QLabel {{ {_tinted(tone)} padding: 4px; }}")
    label.setVisible(bool(text))


def show_text(label: Any, *lines: str | None) -> None:
    """Show the lines that are not empty, or hide the label if there are none."""
    label.setText("\n".join(filter(None, lines)))
    label.setVisible(any(lines))


def show_card(ui: Any, card: Card) -> None:
    """Fill the status card of a panel."""
    ui.statusFrame.setStyleSheet(f"#statusFrame {{ {_tinted(card.tone)} }}")
    ui.statusLabel.setText(card.status)
    show_text(ui.reasonLabel, card.reason)


def fill_table(table: Any, rows: Sequence[Sequence[str]]) -> None:
    """Fill a table and fit its height to its rows. An empty table is hidden."""
    table.setRowCount(len(rows))
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            table.setItem(row, column, qt.QTableWidgetItem(cell))
    table.resizeColumnsToContents()
    table.resizeRowsToContents()
    header = table.horizontalHeader()
    header_px = 0 if header.isHidden() else header.sizeHint.height()
    table.setFixedHeight(table.verticalHeader().length() + header_px + 2 * table.frameWidth)
    table.setVisible(bool(rows))


def _tinted(tone: Tone) -> str:
    """A translucent background leaves the theme's own text colour readable."""
    rgb = ", ".join(map(str, tone.value))
    return f"background: rgba({rgb}, 45); border: none; border-left: 4px solid rgb({rgb});"
