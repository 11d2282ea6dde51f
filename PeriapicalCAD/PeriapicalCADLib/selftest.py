"""What Reload and Test runs."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from PeriapicalCADLib.logic import PeriapicalCADLogic
from xraycad import periapical, scene


class PeriapicalCADTest(ScriptedLoadableModuleTest):
    """The whole job on the jaw phantom, against its known lesion."""

    def setUp(self) -> None:
        """Start from an empty scene."""
        slicer.mrmlScene.Clear()

    def runTest(self, **_options: object) -> None:
        """Run every test."""
        self.setUp()
        self.test_phantom()

    def test_phantom(self) -> None:
        """Segment, measure and classify the phantom, and change k."""
        logic, truth = PeriapicalCADLogic(), periapical.simulation.sample().lesion
        result = logic.segment(*logic.loadSample(), model="demo")
        segment = scene.segments.mask_of(result.segmentationNode, result.segmentID)
        self.assertGreater(periapical.agree(truth, segment).dice, 0.9)
        self.assertAlmostEqual(segment.volume_mm3, result.volume_mm3, places=3)
        self.assertEqual((result.status, result.diagnosis.label), ("ok", "cyst"))
        self.assertEqual(result.tableNode.GetNumberOfRows(), 1)
        self.assertLess(logic.withK(result, 2.5).volume_mm3, result.volume_mm3)
        self.delayDisplay("Test passed")
