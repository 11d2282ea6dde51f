"""Keeping widgets' values in a node, so that a saved scene reopens as it was left."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import qt
import slicer

from xraycad.scene.nodes import Node, link, linked, recall, remember

# By the end of a widget's name: its signal and its Qt property.
_KINDS = {
    "CheckBox": ("toggled(bool)", "checked"),
    "ComboBox": ("currentIndexChanged(int)", "currentIndex"),
    "SpinBox": ("valueChanged(double)", "value"),
    "Slider": ("valueChanged(double)", "value"),
    "Edit": ("textChanged(QString)", "text"),
    "Path": ("textChanged(QString)", "currentPath"),
    "Selector": ("currentNodeChanged(vtkMRMLNode*)", ""),
}


class Settings:
    """Named widgets, bound to whichever node `holder` returns."""

    def __init__(
        self,
        ui: Any,
        names: Iterable[str],
        holder: Callable[[], Node],
        changed: Callable[[str], None],
    ) -> None:
        self._holder, self._changed, self._loading = holder, changed, False
        self._bound: dict[str, tuple[Any, str, Any]] = {}
        for name in names:
            widget = getattr(ui, name)
            signal, field = next(kind for end, kind in _KINDS.items() if name.endswith(end))
            self._bound[name] = widget, field, field and getattr(widget, field)
            # CTK's path widget is silent about text that fails its filter, such as none at all.
            source = widget.findChild(qt.QLineEdit) if field == "currentPath" else widget
            source.connect(signal, partial(self._store, name))
            if not field:
                widget.setMRMLScene(slicer.mrmlScene)

    def load(self, **defaults: Any) -> None:
        """Show the node's values, or else the defaults, without reporting a change."""
        self._loading, node = True, self._holder()
        for name, (widget, field, default) in self._bound.items():
            if not field:
                widget.setCurrentNode(linked(node, name))
                continue
            value = recall(node, name, defaults.get(name, default))
            if getattr(widget, field) != value:
                setattr(widget, field, value)
        self._loading = False

    def release(self, node: Node) -> None:
        """Empty the selectors of a node that is being removed, or they would choose another."""
        for widget, field, _default in self._bound.values():
            if not field and widget.currentNode() == node:
                widget.setCurrentNode(None)

    def carry_over(self, names: Iterable[str], *, overrule: bool) -> None:
        """Store what the user has set in a new node: always, or only where that has no value."""
        node = self._holder()
        for name in names:
            widget, field, default = self._bound[name]
            is_free = overrule or recall(node, name, default) == default
            if is_free and getattr(widget, field) != default:
                remember(node, name, getattr(widget, field))

    def _store(self, name: str, _value: Any = None) -> None:
        # A selector also changes by itself while a scene is closed or read.
        if self._loading or slicer.mrmlScene.IsBatchProcessing():
            return
        widget, field, _ = self._bound[name]
        if (node := self._holder()) and field:
            remember(node, name, getattr(widget, field))
        elif node:
            link(node, name, widget.currentNode())
        self._changed(name)
