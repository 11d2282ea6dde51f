"""Segments a periapical lesion in dental CBCT from one click, and classifies it."""

import sys
from pathlib import Path
from typing import Any

import slicer
from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a checkout the engine lies one folder up, and this folder is not yet on the path.
for folder in Path(__file__).resolve().parents[:2]:
    if (folder / "xraycad").is_dir() or (folder / "PeriapicalCADLib").is_dir():
        sys.path += {str(folder)} - set(sys.path)

from PeriapicalCADLib.logic import PeriapicalCADLogic
from PeriapicalCADLib.selftest import PeriapicalCADTest
from PeriapicalCADLib.spheres import removeSavedSpheres
from PeriapicalCADLib.widget import PeriapicalCADWidget
from xraycad.scene.gui.samples import register_sample

__all__ = ["PeriapicalCAD", "PeriapicalCADLogic", "PeriapicalCADTest", "PeriapicalCADWidget"]


class PeriapicalCAD(ScriptedLoadableModule):
    """The module's entry in Slicer."""

    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("PeriapicalCAD")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Quantification")]
        parent.dependencies = ["Markups", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["The XRayCAD contributors"]
        parent.helpText = _(
            "Click the centre of a lesion. The module then segments and measures it. If you "
            "choose a model that was trained on your own cases, it also tells a cyst from a "
            "granuloma."
        )
        parent.acknowledgementText = _(
            "The method follows Okada et al., Med Phys 42:1653, 2015. The random walker and its "
            "prior are from Grady, IEEE TPAMI 28:1768, 2006, and CVPR 2005."
        )
        register_sample(self, _("Jaw phantom"))
        slicer.mrmlScene.AddObserver(slicer.mrmlScene.EndImportEvent, removeSavedSpheres)
