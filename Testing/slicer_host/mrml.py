"""Starting slicer-core's scene and logics, and reading and writing through them."""

from types import SimpleNamespace

import slicer
import vtk

_LOGICS = {
    "Volumes": "vtkSlicerVolumesLogic",
    "Markups": "vtkSlicerMarkupsLogic",
    "Segmentations": "vtkSlicerSegmentationsModuleLogic",
    "Tables": "vtkSlicerTablesLogic",
    "Transforms": "vtkSlicerTransformLogic",
    "Models": "vtkSlicerModelsLogic",
}


def start(folder):
    """Returns the application logic."""
    slicer.mrmlScene = scene = slicer.vtkMRMLScene()
    cache, files = slicer.vtkCacheManager(), slicer.vtkDataIOManager()
    cache.SetRemoteCacheDirectory(str(folder))
    files.SetCacheManager(cache)
    scene.SetDataIOManager(files)
    scene.SetCacheManager(cache)
    application = slicer.vtkSlicerApplicationLogic()
    application.SetMRMLScene(scene)
    application.SetSliceLogics(vtk.vtkCollection())
    application.SetViewLogics(vtk.vtkCollection())
    application.SetTemporaryPath(str(folder))
    slicer.vtkMRMLSliceNode.AddDefaultSliceOrientationPresets(scene)
    slicer.modules = SimpleNamespace()
    for name, kind in ({"Colors": "vtkMRMLColorLogic"} | _LOGICS).items():
        logic = getattr(slicer, kind)()
        logic.SetMRMLApplicationLogic(application)
        logic.SetMRMLScene(scene)
        application.SetModuleLogic(name, logic)
        setattr(slicer.modules, name.lower(), SimpleNamespace(logic=lambda logic=logic: logic))
    for name in ("Red", "Yellow", "Green"):
        (layers := slicer.vtkMRMLSliceCompositeNode()).SetLayoutName(name)
        scene.AddNode(layers)
    slicer.modules.colors.logic().AddDefaultColorNodes()
    return application


def load_volume(path, single_file=True):
    """With Slicer's own reader."""
    options = 4 if single_file else 0
    return slicer.modules.volumes.logic().AddArchetypeVolume(str(path), path.stem, options)


def save_scene(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))


def load_scene(path):
    slicer.mrmlScene.Clear()
    add_scene(path)


def add_scene(path):
    assert slicer.mrmlScene.ReadFromMRB(str(path), False)
