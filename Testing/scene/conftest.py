import sys
from importlib import import_module

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """The desktop application if the tests run inside it, and otherwise the stand-in host."""
    package = "slicer_desktop" if hasattr(slicer, "app") else "slicer_host"
    return import_module(f"{package}.application").Application(tmp_path_factory.mktemp("slicer"))


@pytest.fixture
def app(started, monkeypatch):
    """An exception in a slot or an observer reaches no caller, so it is caught here."""
    errors, started.opened = [], []
    monkeypatch.setattr(sys, "excepthook", lambda _kind, error, _trace: errors.append(error))
    monkeypatch.setattr("xraycad.scene.gui.dialogs.open_page", started.opened.append)
    yield started
    started.reset()
    started.process_events()
    if errors:
        raise errors[0]


@pytest.fixture
def rigid(app):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec([0.3, 0.3, 0.3]).as_matrix(), [10, -4, 2]])
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node
