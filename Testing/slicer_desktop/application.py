"""The real application, with the methods of `slicer_host.application.Application`."""

import time
from pathlib import Path

import numpy as np
import qt
import slicer
from PIL import Image

from xraycad.imaging.grid import RAS_TO_LPS, transformed

MODULES = ("PeriapicalCAD", "PneumoCAD")
_PRESS, _RELEASE = qt.QEvent.MouseButtonPress, qt.QEvent.MouseButtonRelease
_LEFT, _NONE = qt.Qt.LeftButton, qt.Qt.NoButton


class Application:
    def __init__(self, folder):
        self.folder, self.window = Path(folder), slicer.util.mainWindow()
        qt.QCoreApplication.setAttribute(qt.Qt.AA_DontUseNativeDialogs)
        self.window.resize(1400, 950)
        self._answer, self._timer = "", qt.QTimer()
        self._timer.connect("timeout()", self._answer_dialog)
        self.dialogs = []

    @property
    def editor(self):
        return slicer.util.getModuleWidget("SegmentEditor").editor

    def open_module(self, name):
        slicer.util.selectModule(name)
        self.process_events()

    def process_events(self):
        slicer.app.processEvents()

    def reset(self):
        """A panel lives as long as the application, so what outlasts a scene is cleared here."""
        self.open_module("Data")
        slicer.mrmlScene.Clear()
        for name in MODULES:
            panel = slicer.util.getModuleWidget(name)
            for runner in panel.runners:
                runner.cancel()
            panel.ui.modelPath.currentPath = panel.ui.sheetPath.currentPath = ""
            for section in slicer.util.findChildren(panel.parent, className="ctkCollapsibleButton"):
                section.collapsed = section.name != "lesionSection"
        reading = slicer.util.getModuleWidget("PneumoCAD").ui
        reading.readerEdit.text, reading.blindCheckBox.checked = "", False
        slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutFourUpView)
        self.dialogs.clear()

    def press(self, button):
        self._reveal(button)
        position = qt.QPointF(10, button.height / 2)
        _send_mouse(button, _PRESS, position, _LEFT, _LEFT)
        _send_mouse(button, _RELEASE, position, _LEFT, _NONE)

    def key(self, key):
        self._activate()
        code = qt.QKeySequence(key).operator_subscript(0)
        modifiers = code & qt.Qt.KeyboardModifierMask
        target = qt.QApplication.focusWidget() or self.window
        _send_key(target, code - modifiers, modifiers, key.lower() if len(key) == 1 else "")

    def choose_item(self, box, index):
        self._reveal(box)
        while box.currentIndex != index:
            _send_key(box, qt.Qt.Key_Down if box.currentIndex < index else qt.Qt.Key_Up)

    def type_in(self, edit, text):
        self._reveal(edit)
        self._activate()
        edit.setFocus()
        edit.selectAll()
        _send_key(edit, qt.Qt.Key_Delete)
        for letter in text:
            _send_key(edit, ord(letter.upper()), text=letter)
        _send_key(edit, qt.Qt.Key_Return)

    def answer_file_dialog(self, path):
        self._answer = str(path)
        self._timer.start(50)

    def press_sample(self, name):
        self.open_module("SampleData")
        page = slicer.util.getModuleWidget("SampleData").parent
        self.press(slicer.util.findChildren(page, className="QToolButton", text=name)[0])

    def press_toolbar_place(self):
        toolbar = slicer.util.findChild(self.window, "MarkupsToolBar")
        toolbar.show()
        self.press(slicer.util.findChild(toolbar, "PlaceButton"))

    def click(self, point_ras, button=_LEFT):
        view, position = self._move_to(point_ras)
        _send_mouse(view, _PRESS, position, button, button)
        _send_mouse(view, _RELEASE, position, button, _NONE)

    def right_click(self):
        red = slicer.app.layoutManager().sliceWidget("Red").mrmlSliceNode()
        self.click(slicer.util.arrayFromVTKMatrix(red.GetSliceToRAS())[:3, 3], qt.Qt.RightButton)

    def drag(self, points, index, path_ras, moved):
        view, position = self._move_to(tuple(points.GetNthControlPointPositionWorld(index)))
        _send_mouse(view, _PRESS, position, _LEFT, _LEFT)
        for point_ras in path_ras:
            _send_mouse(view, qt.QEvent.MouseMove, position := _in_red(point_ras), _NONE, _LEFT)
            moved()
        _send_mouse(view, _RELEASE, position, _LEFT, _NONE)

    def paint(self, point_lps, radius_mm):
        self.editor.setActiveEffectByName("Paint")
        effect = self.editor.activeEffect()
        effect.setCommonParameter("BrushSphere", 1)
        effect.setCommonParameter("BrushDiameterIsRelative", 0)
        effect.setCommonParameter("BrushAbsoluteDiameter", 2.0 * radius_mm)
        self.click(transformed(RAS_TO_LPS, point_lps))
        self.editor.setActiveEffectByName("")

    def add_data(self, path):
        """The dialog unticks Single File if the name is a number."""
        return slicer.util.loadVolume(str(path), {"singleFile": not path.stem.isdigit()})

    def save_scene(self, path):
        assert slicer.util.saveScene(str(path))

    def load_scene(self, path):
        slicer.mrmlScene.Clear()
        self.add_scene(path)

    def add_scene(self, path):
        slicer.util.loadScene(str(path))

    def picture(self, widget):
        """A widget as it is drawn."""
        slicer.util.forceRenderAllViews()
        self.process_events()
        widget.grab().save(str(path := self.folder / "grabbed.png"))
        with Image.open(path) as picture:
            return np.array(picture.convert("RGB"), int)

    def _activate(self):
        """Keys go only to the active window."""
        deadline = time.monotonic() + 5
        while not self.window.isActiveWindow and time.monotonic() < deadline:
            qt.QApplication.setActiveWindow(self.window)
            self.process_events()

    def _reveal(self, widget):
        parent = widget.parentWidget()
        while parent:
            if parent.className() == "ctkCollapsibleButton":
                parent.collapsed = False
            parent = parent.parentWidget()
        self.process_events()
        assert widget.isVisible(), widget.name

    def _move_to(self, point_ras):
        red = slicer.app.layoutManager().sliceWidget("Red")
        red.mrmlSliceNode().JumpSliceByOffsetting(*point_ras)
        red.sliceView().forceRender()
        view, position = red.sliceView().VTKWidget(), _in_red(point_ras)
        for offset_px in (1, 0):
            nearby = qt.QPointF(position.x() + offset_px, position.y())
            _send_mouse(view, qt.QEvent.MouseMove, nearby, _NONE, _NONE)
            self.process_events()
        return view, position

    def _answer_dialog(self):
        if dialog := qt.QApplication.activeModalWidget():
            self.dialogs.append(dialog.className())
            if dialog.className() != "QFileDialog":  # a question, which no test expects
                dialog.reject()
            elif self._answer:
                slicer.util.findChild(dialog, "fileNameEdit").text, self._answer = self._answer, ""
                qt.QTimer.singleShot(0, dialog.accept)
            else:
                dialog.reject()


def _in_red(point_ras):
    """The position of a point in the red view, in Qt's coordinates."""
    red = slicer.app.layoutManager().sliceWidget("Red")
    to_ras = slicer.util.arrayFromVTKMatrix(red.mrmlSliceNode().GetXYToRAS())
    x_px, y_px, _ = transformed(np.linalg.inv(to_ras), point_ras).round()
    height_px, scale = red.mrmlSliceNode().GetDimensions()[1], red.devicePixelRatioF()
    return qt.QPointF(x_px / scale, (height_px - 1 - y_px) / scale)


def _send_mouse(widget, kind, position, button, held):
    event = qt.QMouseEvent(kind, position, button, held, qt.Qt.NoModifier)
    qt.QApplication.sendEvent(widget, event)


def _send_key(widget, code, modifiers=0, text=""):
    for kind in (qt.QEvent.KeyPress, qt.QEvent.KeyRelease):
        qt.QApplication.sendEvent(widget, qt.QKeyEvent(kind, code, modifiers, text))
