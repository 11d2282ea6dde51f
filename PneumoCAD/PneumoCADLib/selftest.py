"""What Reload and Test runs."""

import slicer
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleTest

from PneumoCADLib import results
from PneumoCADLib.logic import PneumoCADLogic
from xraycad import pneumo, scene
from xraycad.scene import packages


class PneumoCADTest(ScriptedLoadableModuleTest):
    """The whole job on chest phantoms, against their known zones and opacities."""

    def setUp(self) -> None:
        """Start from an empty scene, with the one package that screening needs."""
        slicer.mrmlScene.Clear()
        packages.ensure(packages.WAVELETS, in_testing=True)

    def runTest(self, **_options: object) -> None:
        """Run every test."""
        self.setUp()
        self.test_phantoms()

    def test_phantoms(self) -> None:
        """Segment and score a chest with opacities, and the same chest without them."""
        logic, healthy = PneumoCADLogic(), pneumo.chest_phantom(pneumo.simulation.SAMPLE_SEED)
        result = logic.screen(logic.loadSample(), model="demo")
        zones = results.labelImage(result.segmentationNode, result.volumeNode)
        either = (zones > 0) | (healthy.zone_image > 0)
        self.assertGreater((zones == healthy.zone_image)[either].mean(), 0.85)
        self.assertEqual((result.status, result.finding), ("ok", "above threshold"))
        self.assertGreater(result.zone_scores["RU"], result.zone_scores["RL"])
        clear = logic.screen(
            scene.radiographs.add_radiograph(healthy.radiograph, "Clear"), model="demo"
        )
        self.assertEqual(clear.finding, "below threshold")
        self.delayDisplay("Test passed")
