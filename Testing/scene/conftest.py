import sys

import numpy as np
import pytest
import slicer
from scipy.spatial.transform import Rotation

from slicer_host.application import Application


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    return Application(tmp_path_factory.mktemp("slicer"))


@pytest.fixture
def app(started, monkeypatch):
    monkeypatch.setattr(
        sys, "excepthook", lambda _kind, error, _trace: started.errors.append(error)
    )
    yield started
    started.reset()
    started.settle()


@pytest.fixture
def rigid(app):
    matrix = np.eye(4)
    matrix[:3] = np.column_stack([Rotation.from_rotvec([0.3, 0.3, 0.3]).as_matrix(), [10, -4, 2]])
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    slicer.util.updateTransformMatrixFromArray(node, matrix)
    return node
