"""The base class of both panels: their life cycle and their case."""

from collections.abc import Callable
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import Any, ClassVar

import qt
import slicer
from slicer.i18n import tr as _
from slicer.util import VTKObservationMixin

from xraycad.errors import InputError
from xraycad.scene import overlays
from xraycad.scene.gui import dialogs, editor, views
from xraycad.scene.gui.case import CaseWatcher
from xraycad.scene.gui.frame import Frame
from xraycad.scene.gui.messages import Card, Tone, show_card
from xraycad.scene.gui.runner import Runner
from xraycad.scene.gui.settings import Settings
from xraycad.scene.gui.study import StudySection
from xraycad.scene.identity import identity_of
from xraycad.scene.nodes import Node, is_present, link, linked, recall
from xraycad.scene.tasks import Task
from xraycad.status import Method

_SETTINGS = (
    *("modelPath", "methodComboBox", "scannerEdit", "overlayCheckBox"),
    *("sheetPath", "imagesPath", "subgroupsEdit", "targetSpinBox"),
)
_LOADING = "loading"


class Panel(Frame, VTKObservationMixin):
    """What the views show, what the panel shows and what is saved are always one case.

    Attributes:
        SETTINGS: the widgets whose values are stored in the parameter node.
        PER_VOLUME: those that are stored in the volume node.
        KEPT: the settings that outlast a scene, unless the next scene has its own.
        PERSONAL: the settings that belong to the person at the screen, and not to any scene.
    """

    LOGIC: ClassVar[Any]
    FLAT: ClassVar[bool]
    SEGMENTS_MAY_OVERLAP: ClassVar[bool] = False
    SETTINGS: ClassVar[tuple[str, ...]]
    PER_VOLUME: ClassVar[tuple[str, ...]]
    KEPT: ClassVar[tuple[str, ...]] = ("modelPath", "sheetPath")
    PERSONAL: ClassVar[tuple[str, ...]] = ()

    def __init__(self, parent: Any = None) -> None:
        VTKObservationMixin.__init__(self)
        Frame.__init__(self, parent)

    # Slicer calls these four.

    def setup(self) -> None:
        """Build the panel."""
        Frame.setup(self)
        self.logic = self.LOGIC()
        self.state: Node = None
        self.chosen: Node = None  # which may be a volume that this module cannot use
        self.isOpen = False
        self._geometry: Any = None
        ui = self.ui
        self.runner = Runner(ui.progressFrame, ui.messageLabel, self.refresh)
        self.study = StudySection(ui, self.logic.ENGINE, lambda: self.state)
        self.exporter = Runner(None, ui.messageLabel)
        self.runners = [self.runner, self.exporter, self.study.runner]
        self.setUpSections()  # first, since what the widgets then show is their default
        self._watcher = CaseWatcher(
            ui.volumeSelector, self.choose, self._onViewed, self._onRemoving, self._onSceneChanged
        )
        self.settings = Settings(ui, _SETTINGS + self.SETTINGS, lambda: self.state, self._changed)
        per_volume = ("patientEdit", *self.PER_VOLUME)
        self._perVolume = Settings(ui, per_volume, lambda: self.volume, self._changed)
        self._connect()
        self._attach()

    def enter(self) -> None:
        """Take the volume in the views if it can be used, and catch up with other modules."""
        self.isOpen = True
        editor.restore_settings()
        shown = views.background()
        if self.fits(shown) or (shown and self.misloadedFile(shown)):
            self.followView(shown)
        else:
            self.choose(self.volume or self._newestVolume() or shown)

    def exit(self) -> None:
        """Leave the views and the mouse to the next module."""
        self.isOpen = False
        if self.state and self.volume:
            editor.keep_on(self.shownVolume, self.editableSegment, self.SEGMENTS_MAY_OVERLAP)
        self.present()

    def cleanup(self) -> None:
        """Slicer is closing, or the module is being reloaded."""
        Frame.cleanup(self)
        self.removeObservers()
        self._watcher.close()
        self.state = None
        for runner in self.runners:
            runner.cancel()

    # The case.

    @property
    def volume(self) -> Node:
        """The volume node of the case, or None."""
        return self.chosen if self.fits(self.chosen) else None

    @property
    def shownVolume(self) -> Node:
        """The volume that belongs in the views."""
        return self.chosen

    @property
    def caseVolumes(self) -> list[Node]:
        """Every volume that the results of the case rest on."""
        return [self.volume] if self.volume else []

    @property
    def showsOverlays(self) -> bool:
        """Whether the module's overlays belong in the views."""
        return self.isOpen and self.ui.overlayCheckBox.checked

    @property
    def isLoading(self) -> bool:
        """Whether `load` is at work."""
        return self.runner.doing == _LOADING

    def fits(self, volumeNode: Node) -> bool:
        """Whether this module could work on a volume."""
        if not is_present(volumeNode) or not (image := volumeNode.GetImageData()):
            return False
        if volumeNode.GetClassName() not in self.ui.volumeSelector.nodeTypes:
            return False
        return (image.GetDimensions()[2] == 1) == self.FLAT and not volumeNode.GetHideFromEditors()

    def choose(self, volumeNode: Node) -> None:
        """Make a volume, or None, the case of the panel and of the views."""
        if self.state is None:
            return
        with self._watcher:
            # The same node is another case too, if its image has become usable or unusable.
            if volumeNode != self.chosen or linked(self.state, "volumeSelector") != self.volume:
                self.leaveCase()
                self.runner.cancel()
                self._hold(volumeNode)
                self.resetReferenceStandard()
                self.enterCase()
            self.ui.volumeSelector.setCurrentNode(volumeNode)
            self.present()
            self._catchUp()

    def followView(self, volumeNode: Node) -> None:
        """A slice view has been given another volume, for example by Add Data."""
        self.choose(volumeNode)

    def load(self, prepare: Callable[[], Task[Any]], then: Callable[[Any], None]) -> None:
        """Clear the panel and load a case, so that no key press can reach the previous one."""
        self.choose(None)
        self.runner.start(prepare, then, _LOADING)

    def present(self) -> None:
        """Give the views the volume and the overlays of the case, and refresh the panel."""
        if self.state is None:
            return
        with self._watcher:
            if self.isOpen:
                views.show_volume(self.shownVolume)
            if self.isOpen and not self.showsOverlays:
                overlays.hide_all()
            else:
                overlays.show_only(views.background(), foreign=self.isOpen)
            self.showOverlays()
            self.refresh()

    def refresh(self) -> None:
        """Show what the scene holds."""
        if self.state is None:
            return
        name = " \N{MIDDLE DOT} ".join(filter(None, self.caseName())) if self.volume else ""
        self.ui.caseLabel.setText(name or _("No case"))
        self.ui.caseLabel.setToolTip(name.replace("<", " "))  # a tooltip takes text for HTML
        self.ui.aloneButton.setVisible(bool(self.chosen and self.misloadedFile(self.chosen)))
        self.refreshSections()
        if self.isLoading:
            show_card(self.ui, Card(Tone.PLAIN, _("Loading...")))
        else:
            show_card(self.ui, self.card() if self.volume else self.emptyCard())

    def caseName(self) -> list[str]:
        """The parts of the name at the top of the panel."""
        patient, in_file = self.ui.patientEdit.text.strip(), identity_of(self.volume)["patient"]
        if patient and in_file not in ("", patient):  # an export is filed under the file's ID
            patient = _("{code} (ID {id} in the file)").format(code=patient, id=in_file)
        return [
            patient and _("Patient {code}").format(code=patient),
            identity_of(self.volume)["date"],
            self.volume.GetName(),
        ]

    def caseCells(self) -> dict[str, str]:
        """What names the case in a report, besides the header of its file."""
        return {"patient": self.ui.patientEdit.text.strip()}

    def loadPerVolume(self) -> None:
        """Show the settings that the volume's node holds."""
        self._perVolume.load(patientEdit=self.defaultPatient() if self.volume else "")

    def defaultPatient(self) -> str:
        """The patient's code, until the user or a sheet gives another."""
        return identity_of(self.volume)["patient"]

    def misloadedFile(self, volumeNode: Node) -> Path | None:
        """The file that this module could use, if Slicer loaded it together with others."""
        return None

    # The settings.

    @property
    def method(self) -> Method:
        """The chosen method."""
        return list(Method)[self.ui.methodComboBox.currentIndex]

    def modelFor(self, volumeNode: Node) -> str | None:
        """The chosen model. Without one, only a phantom uses the demonstration model."""
        return self.ui.modelPath.currentPath or ("demo" if recall(volumeNode, "sample") else None)

    @property
    def scanner(self) -> str:
        """The name that the user has given to the device, or an empty string."""
        return str(self.ui.scannerEdit.text.strip())

    @property
    def modelOptions(self) -> list[str | Path]:
        """The device and the model, as options of a batch's command."""
        words: list[str | Path] = ["--scanner", self.scanner]
        if model := self.ui.modelPath.currentPath:
            words += ["--model", model if model == "demo" else Path(model)]
        return words

    def recipe(self, volumeNode: Node, *options: Any) -> str:
        """A digest of what a result depends on, by which an outdated result is recognised."""
        spacing_mm = [round(mm, 4) for mm in volumeNode.GetSpacing()]
        return sha256(repr([spacing_mm, *options]).encode()).hexdigest()[:12]

    def resetReferenceStandard(self) -> None:
        """Clear the diagnosis or reading, so that it never passes to the next case."""
        self.ui.referenceComboBox.setCurrentIndex(0)

    # For the modules' sections.

    def watch(self, table: Node) -> None:
        """Refresh the panel when a script or another module changes the case or its table."""
        self._watcher.watch(self.caseVolumes, table)

    def editSegment(self, node: Node, segmentID: str) -> None:
        """Open a segment of the volume in the views in Segment Editor."""
        editor.open_on(node, segmentID, self.shownVolume, self.SEGMENTS_MAY_OVERLAP)
        overlays.set_visible(node, True)

    def _connect(self) -> None:
        ui, scene, study = self.ui, slicer.mrmlScene, self.study
        self.onClick(ui.openButton, self._open)
        self.onClick(ui.aloneButton, lambda: self.openFile(self.misloadedFile(self.chosen)))
        self.onClick(ui.sampleButton, self.trySample)
        self.onClick(ui.previousButton, lambda: self._step(-1))
        self.onClick(ui.nextButton, lambda: self._step(1))
        self.onClick(ui.addButton, self.addToStudy, study.runner)
        self.onClick(ui.trainButton, lambda: study.train(self.method), study.runner)
        self.onClick(ui.validateButton, study.validate, study.runner)
        self.onClick(ui.trainingReportButton, study.openReport)
        ui.patientEdit.connect("editingFinished()", self.refresh)
        self._modelEdit = ui.modelPath.findChild(qt.QLineEdit)
        for edit in (self._modelEdit, ui.scannerEdit):
            edit.connect("editingFinished()", self._catchUp)
        ui.modelPath.connect("currentPathChanged(QString)", self._onModelPath)
        self.onKey("H", lambda: ui.overlayCheckBox.toggle())
        for key in ("N", "PgDown"):
            self.onKey(key, lambda: ui.nextButton.click())
        for key in ("P", "PgUp"):
            self.onKey(key, lambda: ui.previousButton.click())
        for event in (scene.StartCloseEvent, scene.StartImportEvent):
            self.addObserver(scene, event, self._detach)
        # After the selectors, which empty themselves when a scene has been read.
        for event in (scene.EndCloseEvent, scene.EndImportEvent):
            self.addObserver(scene, event, self._attach, priority=-100)

    def _newestVolume(self) -> Node:
        nodes = slicer.util.getNodesByClass("vtkMRMLScalarVolumeNode")
        return next(filter(self.fits, reversed(nodes)), None)

    def _hold(self, volumeNode: Node) -> None:
        self.chosen = volumeNode
        link(self.state, "volumeSelector", self.volume)
        self.loadPerVolume()

    def _catchUp(self) -> None:
        """Do again what has failed or is outdated, since its cause may have been fixed."""
        self._geometry = self._geometryNow()
        if self.isOpen and self.volume:
            with self.runner.reporting():
                with suppress(InputError):  # which the work itself reports
                    self.realign()
                self.retry()

    def _geometryNow(self) -> Any:
        if self.volume is None:
            return None
        from xraycad.scene.geometry import grid_of

        with suppress(InputError):
            return [grid_of(node).corners_lps().tolist() for node in self.caseVolumes]
        return None

    def _open(self) -> None:
        if path := dialogs.ask_for_image(_("Open an image")):
            self.openFile(path)

    def _step(self, by: int) -> None:
        if self.isLoading:
            return  # or a second press would skip a case that nobody has seen
        self.leaveField()
        self.step(by)

    def _onViewed(self, volumeNode: Node) -> None:
        if not self.isOpen:
            self.present()
        elif volumeNode != self.shownVolume:
            self.followView(volumeNode)

    def _onRemoving(self, node: Node) -> None:
        if node == self.chosen:
            self.choose(None)
            self.runner.say(_("{name} was removed.").format(name=node.GetName()))
        self.settings.release(node)
        self._perVolume.release(node)

    def _onSceneChanged(self) -> None:
        if self.state is None or not self.isOpen or slicer.mrmlScene.IsBatchProcessing():
            return
        if views.background() != self.shownVolume:  # changed during batch processing
            self.followView(views.background())
        elif self._geometry != self._geometryNow():
            self.choose(self.chosen)
        self.present()

    def _detach(self, *_event: Any) -> None:
        self.leaveCase()
        self.state = self.chosen = None
        self.runner.cancel()
        self.resetReferenceStandard()

    def _attach(self, *_event: Any) -> None:
        """Take up the case and the settings of a scene that is new, or has just been read."""
        with self._watcher:
            self.state = self.logic.getParameterNode()
            self.settings.carry_over(self.KEPT, overrule=False)
            self.settings.carry_over(self.PERSONAL, overrule=True)
            self.settings.load()
            self.runner.cancel()
            self._hold(linked(self.state, "volumeSelector"))
            self.study.refresh()
            self.restoreCase()
            self.choose(self.chosen or (views.background() if self.isOpen else None))

    def _onModelPath(self, path: str) -> None:
        if Path(path).is_file():  # as after the file dialog, which leaves the focus in the field
            self._catchUp()

    def _changed(self, name: str) -> None:
        if self.state is None:
            return
        if name.endswith("Edit") or (name == "modelPath" and self._modelEdit.hasFocus()):
            return  # until all of it has been typed
        with self.runner.reporting():
            self.settingChanged(name)
        self.present()

    # Each module has these.

    def setUpSections(self) -> None:
        """Connect the module's own widgets."""
        raise NotImplementedError

    def refreshSections(self) -> None:
        """Fill the module's own widgets."""
        raise NotImplementedError

    def card(self) -> Card:
        """The status of the case."""
        raise NotImplementedError

    def emptyCard(self) -> Card:
        """Why there is no case."""
        raise NotImplementedError

    def showOverlays(self) -> None:
        """Show or hide the module's own overlays of the case."""
        raise NotImplementedError

    def editableSegment(self) -> tuple[Node, str]:
        """The segmentation on which Segment Editor should open, and a segment's ID or ""."""
        raise NotImplementedError

    def leaveCase(self) -> None:
        """Another volume is about to be chosen, or a scene to be closed or read."""

    def enterCase(self) -> None:
        """Another volume has been chosen."""

    def restoreCase(self) -> None:
        """The case is that of a scene which has just been read or cleared."""

    def realign(self) -> None:
        """Keep the overlays on the voxels of the volume."""
        from xraycad.scene.alignment import realign

        for node in self.caseVolumes:
            realign(node)

    def retry(self) -> None:
        """Compute the result again if it was asked for, but is missing or outdated."""
        raise NotImplementedError

    def settingChanged(self, name: str) -> None:
        """The user changed a bound widget."""
        raise NotImplementedError

    def openFile(self, path: Any) -> None:
        """Load a file with XRayCAD's own reader, as the new case."""
        raise NotImplementedError

    def step(self, by: int) -> None:
        """Go to the next or the previous case of the queue or the worklist."""
        raise NotImplementedError

    def trySample(self) -> None:
        """Load the phantom and run the whole job."""
        raise NotImplementedError

    def addToStudy(self) -> None:
        """Put the current case in the study sheet."""
        raise NotImplementedError
