"""What the two panels share: their life cycle, the volume, the model and the Study section."""

from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.ScriptedLoadableModule import ScriptedLoadableModuleWidget
from slicer.util import VTKObservationMixin

from xraycad.errors import InputError
from xraycad.scene import views
from xraycad.scene.nodes import Node, recall, remember
from xraycad.scene.runner import Runner
from xraycad.scene.settings import Settings
from xraycad.scene.tasks import command_task
from xraycad.status import Method

_SETTINGS = ("volumeSelector", "modelPath", "methodComboBox", "sheetPath")
_MOST_MESSAGE_LINES = 8


class Panel(ScriptedLoadableModuleWidget, VTKObservationMixin):
    """The base class of both panels.

    The widgets named in `SETTINGS` are stored in the parameter node. Those named in `PER_VOLUME`
    are stored in the volume node.
    """

    LOGIC: ClassVar[Any]
    FLAT: ClassVar[bool]
    SETTINGS: ClassVar[tuple[str, ...]]
    PER_VOLUME: ClassVar[tuple[str, ...]]

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        ScriptedLoadableModuleWidget.__init__(self, parent)

    def setup(self) -> None:
        """Build the panel."""
        ScriptedLoadableModuleWidget.setup(self)
        self.logic = self.LOGIC()
        panel = slicer.util.loadUI(self.resourcePath(f"UI/{self.moduleName}.ui"))
        panel.layout().addWidget(slicer.util.loadUI(str(Path(__file__).with_name("Study.ui"))))
        self.layout.addWidget(panel)
        self.layout.addStretch(1)
        self.ui = ui = slicer.util.childWidgetVariables(panel)
        self.runner = Runner(ui.progressBar, ui.cancelButton, ui.messageLabel)
        self.trainer = Runner(ui.trainProgressBar, ui.trainCancelButton, ui.studyLabel)
        self.runners = [self.runner, self.trainer]
        self.state: Node = None
        self.setUpSections()  # first, since what the widgets then show is their default
        self._settings = Settings(ui, _SETTINGS + self.SETTINGS, lambda: self.state, self._changed)
        per_volume = ("patientEdit", *self.PER_VOLUME)
        self._perVolume = Settings(ui, per_volume, lambda: self.volume, self._changed)
        self.onClick(ui.sampleButton, self.trySample)
        self.onClick(ui.addButton, self.addToStudy, self.trainer)
        self.onClick(ui.trainButton, self._train, self.trainer)
        self.onClick(ui.trainingReportButton, self._openTrainingReport)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(scene, scene.EndCloseEvent, self._attach)
        self.addObserver(scene, scene.EndImportEvent, self._attach)
        self.addObserver(scene, scene.EndBatchProcessEvent, self._reload)
        self._attach()

    def enter(self) -> None:
        """If no volume is chosen, choose the newest one that this module can use."""
        if self.state and not self.volume:
            nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
            self.ui.volumeSelector.setCurrentNode(next(filter(self.fits, nodes[::-1]), None))

    def cleanup(self) -> None:
        """Slicer is closing, or the module is being reloaded."""
        self.removeObservers()
        self.state = None
        for runner in self.runners:
            runner.cancel()

    @property
    def volume(self) -> Node:
        """The chosen volume node."""
        return self.ui.volumeSelector.currentNode()

    @property
    def method(self) -> Method:
        """The chosen method."""
        return list(Method)[self.ui.methodComboBox.currentIndex]

    @property
    def model(self) -> str | None:
        """The chosen model. Without one, only the phantom uses the demonstration model."""
        return self.ui.modelPath.currentPath or ("demo" if recall(self.volume, "sample") else None)

    def fits(self, volumeNode: Node) -> bool:
        """Whether this module could work on a volume."""
        image = volumeNode and volumeNode.GetImageData()
        if not image or volumeNode.IsA("vtkMRMLLabelMapVolumeNode"):
            return False
        return bool((image.GetDimensions()[2] == 1) == self.FLAT)

    def resetReferenceStandard(self) -> None:
        """Clear the diagnosis or reading, so that it never passes to the next case."""
        self.ui.referenceComboBox.setCurrentIndex(0)

    def onClick(
        self, button: Any, action: Callable[[], None], runner: Runner | None = None
    ) -> None:
        """Connect a button to an action, and show its errors in a runner's message label."""

        def act() -> None:
            with (runner or self.runner).reporting():
                action()

        button.connect("clicked()", act)

    def fillTable(self, table: Any, rows: Sequence[Sequence[Any]]) -> None:
        """Fill a table and fit its height to its rows. An empty table is hidden."""
        from xraycad.study.io.pages import cell_text

        table.setRowCount(len(rows))
        for row, cells in enumerate(rows):
            for column, cell in enumerate(cells):
                table.setItem(row, column, qt.QTableWidgetItem(cell_text(cell)))
        table.resizeRowsToContents()
        header = table.horizontalHeader()
        header_px = 0 if header.isHidden() else header.sizeHint.height()
        table.setFixedHeight(table.verticalHeader().length() + header_px + 2 * table.frameWidth)
        table.setVisible(bool(rows))

    def _onSceneClosing(self, *_event: Any) -> None:
        self.state = None
        self.runner.cancel()
        self.resetReferenceStandard()

    def _attach(self, *_event: Any) -> None:
        self.state = self.logic.getParameterNode()
        self._reload()

    def _reload(self, *_event: Any) -> None:
        if self.state:
            self._settings.load()
            self._perVolume.load()
            self._showTraining()
            self.refresh()

    def _changed(self, name: str) -> None:
        if self.state is None:
            return
        if name == "volumeSelector":
            self.runner.cancel()
            self._perVolume.load()
            self.resetReferenceStandard()
        typed = self.ui.modelPath.currentPath
        if name == "modelPath" and typed not in ("", "demo") and not Path(typed).is_file():
            return  # still being typed
        with self.runner.reporting():
            self.settingChanged(name)

    def _train(self) -> None:
        sheet = Path(self.ui.sheetPath.currentPath)
        if not sheet.is_file():
            raise InputError(_("Choose a study sheet."))
        folders = (sheet.with_name(f"{sheet.stem}-model-{n}") for n in count(1))
        out = next(folder for folder in folders if not folder.exists())
        words = self.logic.ENGINE, "train", sheet, "--out", out, "--method", self.method.value

        def trained(printed: str) -> None:
            self.trainer.say("\n".join(printed.splitlines()[-_MOST_MESSAGE_LINES - 1 : -1]))
            remember(self.state, "trained", str(out))
            self._showTraining()
            self.ui.modelPath.currentPath = str(out / "model.json")

        self.trainer.start(lambda: command_task(*words), trained)

    def _showTraining(self) -> None:
        roc = Path(recall(self.state, "trained", ""), "roc.png")
        shown = bool(recall(self.state, "trained")) and roc.is_file()
        if shown:
            picture = qt.QPixmap(str(roc)).scaledToWidth(420, qt.Qt.SmoothTransformation)
            self.ui.rocLabel.setPixmap(picture)
        self.ui.rocLabel.setVisible(shown)
        self.ui.trainingReportButton.setEnabled(shown)

    def _openTrainingReport(self) -> None:
        views.open_page(Path(recall(self.state, "trained"), "report.html"))

    def setUpSections(self) -> None:
        """Connect the module's own widgets."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Show what the scene holds."""
        raise NotImplementedError

    def settingChanged(self, name: str) -> None:
        """The user changed a bound widget."""
        raise NotImplementedError

    def trySample(self) -> None:
        """Load the phantom and run the whole job."""
        raise NotImplementedError

    def addToStudy(self) -> None:
        """Put the current case in the study sheet."""
        raise NotImplementedError
