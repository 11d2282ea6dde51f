"""The widgets for the rest of the ILO form: shape and size, the pleura and the symbols."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import qt
from slicer.i18n import tr as _

from xraycad import pneumo

if TYPE_CHECKING:
    from xraycad.pneumo.readings.grades import Grades

_SYMBOLS_A_ROW = 6


class IloForm:
    """Makes a widget for each field that the engine knows, and calls `entered` on each change."""

    def __init__(self, ui: Any, entered: Callable[[Any], None]) -> None:
        self._shapes = ui.primaryComboBox, ui.secondaryComboBox
        self.pleura = {name: qt.QComboBox() for name in pneumo.PLEURA}
        self.symbols = {symbol: qt.QCheckBox(symbol) for symbol in pneumo.SYMBOLS}
        for box in self._shapes:
            box.addItems(["", *pneumo.SHAPES])
        for row, (name, box) in enumerate(self.pleura.items()):
            box.addItems(["", *pneumo.PLEURA[name]])
            box.setToolTip(_("Leave this empty if it is absent. R is right, and L is left."))
            label = qt.QLabel(f"{name.replace('_', ' ').capitalize()}:")
            for column, widget in enumerate((label, box)):
                ui.pleuraFrame.layout().addWidget(widget, row, column)
        for box in (*self._shapes, *self.pleura.values()):
            box.connect("currentIndexChanged(int)", entered)
        for n, (symbol, box) in enumerate(self.symbols.items()):
            box.setToolTip(pneumo.SYMBOLS[symbol].capitalize())
            box.connect("toggled(bool)", entered)
            ui.symbolsFrame.layout().addWidget(box, *divmod(n, _SYMBOLS_A_ROW))

    @property
    def fields(self) -> dict[str, Any]:
        """What has been entered, as arguments of `Grades`."""
        return {
            "shape_size": "".join(box.currentText for box in self._shapes),
            "pleura": {name: box.currentText for name, box in self.pleura.items()},
            "symbols": [symbol for symbol, box in self.symbols.items() if box.checked],
        }

    def fill(self, grades: Grades) -> None:
        """Show a reader's grades."""
        for box, letter in zip(self._shapes, grades.shape_size.partition("/")[::2], strict=True):
            box.setCurrentIndex(box.findText(letter))
        for name, box in self.pleura.items():
            box.setCurrentIndex(box.findText(grades.pleura.get(name, "")))
        for symbol, box in self.symbols.items():
            box.setChecked(symbol in grades.symbols)
