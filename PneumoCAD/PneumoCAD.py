"""Screens a chest radiograph for pneumoconiosis, zone by zone."""

import sys
from pathlib import Path
from typing import Any

from slicer.i18n import tr as _
from slicer.i18n import translate
from slicer.ScriptedLoadableModule import ScriptedLoadableModule

# In a checkout the engine lies one folder up, and this folder is not yet on the path.
for folder in Path(__file__).resolve().parents[:2]:
    if (folder / "xraycad").is_dir() or (folder / "PneumoCADLib").is_dir():
        sys.path += {str(folder)} - set(sys.path)

from PneumoCADLib.logic import PneumoCADLogic
from PneumoCADLib.selftest import PneumoCADTest
from PneumoCADLib.widget import PneumoCADWidget
from xraycad.scene.gui.samples import register_sample

__all__ = ["PneumoCAD", "PneumoCADLogic", "PneumoCADTest", "PneumoCADWidget"]


class PneumoCAD(ScriptedLoadableModule):
    """The module's entry in Slicer."""

    def __init__(self, parent: Any) -> None:
        ScriptedLoadableModule.__init__(self, parent)
        parent.title = _("PneumoCAD")
        parent.categories = [translate("qSlicerAbstractCoreModule", "Quantification")]
        parent.dependencies = ["Markups", "Segmentations", "Tables", "Volumes"]
        parent.contributors = ["The XRayCAD contributors"]
        parent.helpText = _(
            "This module checks a chest radiograph, segments its six lung zones and measures "
            "their texture. If you choose a model that was trained on your own readings, it also "
            "scores the zones."
        )
        parent.acknowledgementText = _(
            "The method follows Zhu et al., BioMed Eng OnLine 13:141, 2014."
        )
        register_sample(self, _("Chest phantom"))
