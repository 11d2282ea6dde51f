"""Stand-ins for the CTK and qMRML widgets that the .ui files name, with the real ones' habits."""

from xml.etree import ElementTree

import slicer
from PySide6.QtCore import Property, QBuffer, QByteArray, Signal
from PySide6.QtUiTools import QUiLoader
from PySide6.QtWidgets import QDoubleSpinBox, QLineEdit, QWidget


def _plain_property(kind, name):
    return Property(kind, lambda s: vars(s)[name], lambda s, value: vars(s).update({name: value}))


class ctkCollapsibleButton(QWidget):
    collapsed = _plain_property(bool, "_collapsed")


class ctkPathLineEdit(QWidget):
    """It never sends `currentPathChanged`, which the real one keeps back for much that is typed."""

    currentPathChanged = Signal(str)

    def __init__(self, parent):
        super().__init__(parent)
        self._edit = QLineEdit(self)

    currentPath = Property(str, lambda s: s._edit.text(), lambda s, path: s._edit.setText(path))


class ctkSliderWidget(QDoubleSpinBox):
    pass


class qMRMLNodeComboBox(QWidget):
    """With None enabled: a new node is not chosen, but deleting the chosen one chooses another."""

    currentNodeChanged = Signal(object)
    SIGNATURES = ("currentNodeChanged(vtkMRMLNode*)",)
    nodeTypes = _plain_property("QStringList", "_kinds")

    def __init__(self, parent):
        super().__init__(parent)
        self._node = None

    def setMRMLScene(self, scene):
        assert self.property("noneEnabled")
        assert self.property("showChildNodeTypes") is False
        tags = [
            scene.AddObserver(event, lambda *_: self._update(), 1.0)
            for event in (scene.NodeRemovedEvent, scene.EndCloseEvent)
        ]
        self.destroyed.connect(lambda: [scene.RemoveObserver(tag) for tag in tags])
        self._update()

    def currentNode(self):
        return self._node

    def setCurrentNode(self, node):
        node = node if node in self._listed() else None
        if node is not self._node:
            self._node = node
            self.currentNodeChanged.emit(node)

    def _listed(self):
        nodes = (node for node in slicer.mrmlScene.GetNodes() if not node.GetHideFromEditors())
        return [node for node in nodes if node.GetClassName() in self._kinds]

    def _update(self):
        gone = self._node is not None and self._node not in self._listed()
        self.setCurrentNode(next(iter(self._listed()), None) if gone else self._node)


_STAND_INS = (ctkCollapsibleButton, ctkPathLineEdit, ctkSliderWidget, qMRMLNodeComboBox)


class _Loader(QUiLoader):
    def createWidget(self, kind, parent=None, name=""):
        stand_in = next((each for each in _STAND_INS if each.__name__ == kind), None)
        widget = stand_in(parent) if stand_in else super().createWidget(kind, parent, name)
        widget.setObjectName(name)
        return widget


def load_ui(path):
    tree = ElementTree.parse(path).getroot()
    for widget in tree.iter("widget"):  # CTK's own flags mean nothing to plain Qt
        for setting in widget.findall("property"):
            if (setting[0].text or "").startswith("ctk"):
                widget.remove(setting)
    (file := QBuffer()).setData(QByteArray(ElementTree.tostring(tree)))
    file.open(QBuffer.ReadOnly)
    return _Loader().load(file)
