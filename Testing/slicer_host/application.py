"""Stands in for the application: it loads modules from folders and hands out their widgets."""

import importlib.util
import os
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
from PySide6.QtGui import QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from slicer_host import base_classes, mouse, mrml, pythonqt, widgets

MODULES = ("PeriapicalCAD", "PneumoCAD")
CHECKOUT = Path(__file__).parents[2]


class ScriptedModule:
    """What `slicer.modules` holds; `slicer.util.getModuleLogic` goes through its widget."""

    def __init__(self, path):
        self.name, self.path, self._widget = path.stem, str(path), None
        setattr(slicer.modules, self.name.lower(), self)
        spec = importlib.util.spec_from_file_location(self.name, path)
        self.python = sys.modules[self.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(self.python)
        getattr(self.python, self.name)(self)

    def widgetRepresentation(self):
        if self._widget is None:
            self.frame = QWidget()
            QVBoxLayout(self.frame)
            self._widget = getattr(self.python, f"{self.name}Widget")(pythonqt.wrap(self.frame))
            self._widget.setup()
        return self._widget

    def unload(self):
        if self._widget:
            self._widget.cleanup()
            self._widget = None
            self.frame.deleteLater()
            QApplication.sendPostedEvents(None, 52)  # DeferredDelete


class Application:
    """It has the methods of `desktop.application.Application`, so the same tests run in both."""

    def __init__(self, folder, module_files=None):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        self.qt = QApplication.instance() or QApplication([])
        self.logic, self.folder = mrml.start(folder), Path(folder)
        self.samples, self._at_start = {}, []
        self._window = self._open = self._answer = None
        self.editor = mouse.SegmentEditor()
        self._stand_in()
        files = module_files or [CHECKOUT / name / f"{name}.py" for name in MODULES]
        self.modules = {file.stem: ScriptedModule(file) for file in files}
        self._window = pythonqt.wrap(QWidget())
        for callback in self._at_start:
            callback()

    # What the modules ask of the application.

    def connect(self, signature, slot):
        assert signature in ("startupCompleted()", "paletteChanged(QPalette)")
        if signature == "startupCompleted()":
            self._at_start.append(slot)

    def disconnect(self, signature, slot):
        """The theme never changes here."""

    def layoutManager(self):
        return None

    def moduleManager(self):
        return SimpleNamespace(module=self.modules.get)

    def pauseRender(self):
        """Nothing is drawn here."""

    resumeRender = pauseRender

    # What a test does.

    def open_module(self, name):
        if self._open:
            self._open.widgetRepresentation().exit()
            self._open.frame.hide()
        self._open = self.modules.get(name)
        if self._open:
            self._open.widgetRepresentation().enter()
            self._open.frame.show()
            self._open.frame.activateWindow()

    def process_events(self):
        self.qt.processEvents()

    def reset(self):
        self.open_module("Data")
        for module in self.modules.values():
            module.unload()
        slicer.mrmlScene.Clear()

    def press(self, button):
        button.click()

    def key(self, key):
        target = QApplication.focusWidget() or self._open.frame
        QTest.keySequence(target, QKeySequence(key))

    def choose_item(self, box, index):
        box.setCurrentIndex(index)
        box.native.activated.emit(index)

    def type_in(self, edit, text):
        self.process_events()
        edit.setFocus()
        edit.clear()
        QTest.keyClicks(edit.native, text)
        QTest.keySequence(edit.native, QKeySequence("Return"))

    def answer_file_dialog(self, path):
        self._answer = str(path)

    def press_sample(self, name):
        self.samples[name]["customDownloader"](None)

    def press_toolbar_place(self):
        slicer.mrmlScene.GetNodeByID("vtkMRMLInteractionNodeSingleton").SwitchToSinglePlaceMode()

    def paint(self, point_lps, radius_mm):
        self.editor.paint(point_lps, radius_mm)

    click, right_click = staticmethod(mouse.click), staticmethod(mouse.right_click)
    drag, add_data = staticmethod(mouse.drag), staticmethod(mouse.add_data)
    save_scene, load_scene = staticmethod(mrml.save_scene), staticmethod(mrml.load_scene)
    add_scene = staticmethod(mrml.add_scene)

    def _stand_in(self):
        qt = pythonqt.module()
        dialogs = ("getSaveFileName", "getOpenFileName", "getExistingDirectory")
        qt.QFileDialog = SimpleNamespace(**dict.fromkeys(dialogs, lambda *_: self._answer))
        register = SimpleNamespace(
            registerCustomSampleDataSource=lambda **how: self.samples.update(
                {how["sampleName"]: how}
            )
        )
        sys.modules.update(
            {
                "qt": qt,
                "SampleData": _module(SampleDataLogic=register),
                "slicer.ScriptedLoadableModule": base_classes,
                "slicer.i18n": _module(tr=str, translate=lambda _context, text: text),
            }
        )
        slicer.app, slicer.dicomDatabase = self, None
        slicer.qSlicerScriptedLoadableModule = ScriptedModule
        slicer.qSlicerScriptedLoadableModuleWidget = type("Unused", (), {})
        slicer.util.getModuleGui = slicer.util.getModuleWidget
        slicer.util.loadUI = lambda path: pythonqt.wrap(widgets.load_ui(path))
        slicer.util.selectModule, slicer.util.mainWindow = self.open_module, lambda: self._window
        if os.name == "nt":
            launcher = self.folder / "PythonSlicer.bat"
            launcher.write_text(f'@"{sys.executable}" %*\n')
        else:
            launcher = self.folder / "PythonSlicer"
            launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit $?\n')
        launcher.chmod(0o755)
        os.environ["PATH"] += os.pathsep + str(self.folder)


def _module(**names):
    vars(module := ModuleType("stand-in")).update(names)
    return module
