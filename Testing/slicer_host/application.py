"""Stands in for the application: it loads modules from folders and hands out their widgets."""

import importlib.util
import os
import sys
import time
from pathlib import Path
from types import ModuleType, SimpleNamespace

import slicer
from PySide6.QtWidgets import QApplication, QVBoxLayout, QWidget

from slicer_host import base_classes, mrml, pythonqt, widgets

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
    """Attributes record what the modules asked of the desktop."""

    def __init__(self, folder, module_files=None):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        self.qt = QApplication.instance() or QApplication([])
        self.logic, self.folder = mrml.start(folder), Path(folder)
        self.samples, self.opened, self.edited, self.errors, self._at_start = {}, [], [], [], []
        self._stand_in()
        files = module_files or [CHECKOUT / name / f"{name}.py" for name in MODULES]
        self.modules = {file.stem: ScriptedModule(file) for file in files}
        for callback in self._at_start:
            callback()

    def connect(self, signature, slot):
        assert signature == "startupCompleted()"
        self._at_start.append(slot)

    def layoutManager(self):
        return None

    def moduleManager(self):
        return SimpleNamespace(module=lambda name: self.modules.get(name, self._segment_editor()))

    def settle(self, *runners, timeout_s=200):
        """Until the work is done. An exception in a slot or an observer fails the test."""
        deadline = time.monotonic() + timeout_s
        while self.qt.processEvents() or any(runner.busy for runner in runners):
            assert time.monotonic() < deadline
        errors, self.errors[:] = self.errors[:], []
        if errors:
            raise errors[0]

    def reset(self):
        for module in self.modules.values():
            module.unload()
        slicer.mrmlScene.Clear()
        self.opened.clear()
        self.edited.clear()

    def _segment_editor(self):
        calls = ("setSegmentationNode", "setSourceVolumeNode", "setCurrentSegmentID")
        editor = SimpleNamespace(**dict.fromkeys(calls, self.edited.append))
        return SimpleNamespace(widgetRepresentation=lambda: SimpleNamespace(editor=editor))

    def _stand_in(self):
        qt = pythonqt.module()
        qt.QDesktopServices = SimpleNamespace(openUrl=lambda u: self.opened.append(u.toLocalFile()))
        qt.QFileDialog = SimpleNamespace(getSaveFileName=lambda *_: str(self.folder / "page.html"))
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
        slicer.util.selectModule = slicer.util.mainWindow = lambda *_: None
        sys.excepthook = lambda _kind, error, _trace: self.errors.append(error)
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
