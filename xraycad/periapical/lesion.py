"""A segmented lesion, with its measurements, its status and its predicted class."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from numpy.typing import ArrayLike

from xraycad.errors import InputError, expect
from xraycad.imaging.fingerprint import CaseIdentity, scan_fingerprint
from xraycad.imaging.grid import Floats
from xraycad.imaging.volume import Mask, Volume
from xraycad.imaging.volume_files import MaskOrPath, as_mask
from xraycad.periapical.anatomy.direction import checked_direction
from xraycad.periapical.anatomy.distance import check_structure, distance_mm
from xraycad.periapical.anatomy.measurements import Anatomy
from xraycad.periapical.anatomy.surroundings import Surroundings
from xraycad.periapical.classifier.model import CYST, GRANULOMA, PeriapicalModel
from xraycad.periapical.features import grey_features, largest_diameter_mm, periapical_index
from xraycad.periapical.segmentation.accuracy import Accuracy
from xraycad.periapical.segmentation.probability_map import ProbabilityMap
from xraycad.periapical.segmentation.quality import review_reasons_for
from xraycad.periapical.segmentation.seeds import Seeds
from xraycad.status import Status
from xraycad.study.io.case_names import naming_cells
from xraycad.study.training.model_file import DEMONSTRATION
from xraycad.threads import on_one_thread

NO_MODEL = (
    "No model was chosen, so no diagnosis is given. To train a model on your own cases, use "
    "'xraycad periapical train'."
)
_EXTENTS = {
    "buccolingual_mm": "Buccolingual extent",
    "mesiodistal_mm": "Mesiodistal extent",
    "diagonal_mm": "Diagonal extent",
}


@dataclass(frozen=True)
class Diagnosis:
    """The predicted class of a lesion.

    Attributes:
        label: "cyst" or "granuloma". It is None if the status is `review`.
        probability: the probability of a cyst. It is None if the status is `review`.
        score: the weighted vote of the weak learners, from -1 (granuloma) to 1 (cyst).
        model: the model that made the prediction.
    """

    label: str | None
    probability: float | None
    score: float
    model: PeriapicalModel

    @property
    def name(self) -> str:
        """The label as it is shown to the user."""
        if self.label is None:
            return "withheld until the lesion is reviewed"
        if self.model.demonstration:
            return f"{self.label} (demonstration)"
        return self.label

    def __str__(self) -> str:
        if self.label is None:
            return self.name
        return f"{self.name}, probability of a cyst {self.probability:.2f}"


@dataclass(frozen=True)
class Classification:
    """A model's output on the segmentation made with its own method and k."""

    model: PeriapicalModel
    values: Floats
    score: float
    probability: float
    review_reasons: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Lesion:
    """A segmented lesion and its measurements. Print it to see the main results.

    Attributes:
        mask: the segmentation, cropped to its extent. Use `mask.on(volume.grid)` for the whole
            scan.
        scan: the part of the scan around the lesion.
        segmentation_reasons: the review reasons that concern the scan or the segmentation.
        probability_map: the result of the random walker, or None if the user gave a mask.
        k: the threshold on the likelihood ratio, or None if the user gave a mask.
        classification: the raw output of the model, or None without a model. See `diagnosis`.
        sensitivity_mm3: the largest change of volume with other clicks, if that was measured.
        accuracy: see `expected_dice` and `volume_range_mm3`. It is None if the user gave a mask.
        surroundings: a wider part of the scan, which shows the jaw. See `anatomy`.
        jaw_direction_lps: the direction along the jaw, if the user gave it.
        expansion: whether the reader saw the cortex expanded, or None if they have not said.
        structures: other segments by name, such as a canal. See `distances_mm`.
    """

    mask: Mask
    scan: Volume
    segmentation_reasons: tuple[str, ...]
    probability_map: ProbabilityMap | None = None
    k: float | None = None
    classification: Classification | None = None
    sensitivity_mm3: float | None = None
    accuracy: Accuracy | None = None
    surroundings: Surroundings | None = None
    jaw_direction_lps: Floats | None = None
    expansion: bool | None = None
    structures: Mapping[str, Mask] = field(default_factory=dict)

    @classmethod
    def from_probability_map(cls, probability_map: ProbabilityMap, k: float) -> Self:
        """The lesion that results from thresholding a probability map at the ratio k."""
        mask, roi = probability_map.threshold(k), probability_map.roi
        accuracy = Accuracy.of(mask, roi.estimate)
        reasons = roi.scan.review_reasons + review_reasons_for(mask, roi, accuracy)
        return cls(mask, roi.scan, reasons, probability_map, k, accuracy=accuracy)

    @on_one_thread
    def with_k(self, k: float) -> Self:
        """Threshold the same probability map at another k. This is fast.

        The predicted class does not change, because a model always uses its own k.

        Args:
            k: the threshold on the likelihood ratio, from 0.02 to 50.

        Returns:
            A new lesion.

        Raises:
            InputError: if k is out of range, or if the lesion was given as a mask.
        """
        if self.probability_map is None:
            raise InputError("This lesion was given as a mask, so k cannot be changed.")
        kept = "classification", "surroundings", "jaw_direction_lps", "expansion", "structures"
        lesion = self.from_probability_map(self.probability_map, k)
        return replace(lesion, **{name: getattr(self, name) for name in kept})

    def with_anatomy(
        self,
        *,
        jaw_direction: ArrayLike | None = None,
        expansion: bool | None = None,
        structures: Mapping[str, MaskOrPath] | None = None,
    ) -> Self:
        """Add what a reader knows about the anatomy. It replaces what was added before.

        Args:
            jaw_direction: the mesiodistal direction as (x, y, z) in LPS. By default it is found.
            expansion: whether the cortex is expanded. XRayCAD does not judge this.
            structures: segments of the same scan by name, such as `{"canal": "canal.nrrd"}`.

        Returns:
            A new lesion with the same segmentation.

        Raises:
            InputError: if the direction is not valid, or a mask cannot be read.
        """
        expect(expansion, bool | None, "`expansion` must be True, False or None")
        expect(structures, Mapping | None, "`structures` must be a dict of masks by name")
        masks = {name: self.scan.placed(as_mask(mask)) for name, mask in (structures or {}).items()}
        for name, mask in masks.items():
            check_structure(name, mask, self.mask)
        return replace(
            self,
            jaw_direction_lps=None if jaw_direction is None else checked_direction(jaw_direction),
            expansion=expansion,
            structures=masks,
        )

    @property
    def volume_mm3(self) -> float:
        """The number of voxels times the volume of one voxel."""
        return self.mask.volume_mm3

    @property
    def mask_to_save(self) -> Mask:
        """The mask with what `measure` needs to notice a wrong scan, or a doubtful result."""
        is_doubtful = bool(set(self.segmentation_reasons) - set(self.scan.review_reasons))
        saved_grey = self.mask.digest, self.features["mean"]
        return replace(self.mask, needs_review=is_doubtful, saved_grey=saved_grey)

    @property
    def expected_dice(self) -> float | None:
        """The expected Dice coefficient against the true lesion, or None for a user's mask."""
        return self.accuracy.expected_dice if self.accuracy else None

    @property
    def volume_range_mm3(self) -> tuple[float, float] | None:
        """The 90% range of the true volume, or None for a user's mask."""
        return self.accuracy.volume_range_mm3 if self.accuracy else None

    @property
    def seeds(self) -> Seeds | None:
        """The clicks with both radii, whether given or found. It is None for a user's mask."""
        return self.probability_map.roi.seeds if self.probability_map else None

    @cached_property
    def diameter_mm(self) -> float:
        """The largest diameter in any direction."""
        return largest_diameter_mm(self.mask)

    @cached_property
    def anatomy(self) -> Anatomy:
        """The extents along and across the jaw, and the cortical plate."""
        surroundings = self.surroundings or Surroundings.read(self.scan, self.mask)
        return Anatomy.of(surroundings, self.mask, self.jaw_direction_lps)

    @cached_property
    def distances_mm(self) -> Mapping[str, float]:
        """The shortest distance to each of `structures`. It is 0 where they touch."""
        return {name: distance_mm(self.mask, other) for name, other in self.structures.items()}

    @property
    def periapical_index(self) -> int | None:
        """The CBCT periapical index of Estrela et al., from `anatomy`; None under `review`."""
        return None if self.reasons else periapical_index(self.anatomy.largest_mm)

    @property
    def perforation(self) -> bool | None:
        """Whether the cortical plate has a hole. It is None under `review`, or if it is unclear."""
        return None if self.reasons else self.anatomy.perforation

    @cached_property
    def features(self) -> Mapping[str, float]:
        """The eight grey-value features of the paper, by name."""
        corner = self.scan.grid.corner_of(self.mask.grid)
        box = tuple(slice(c, c + n) for c, n in zip(corner, self.mask.grid.shape, strict=True))
        return grey_features(self.scan.voxels[box][self.mask.voxels])

    @property
    def case_identity(self) -> CaseIdentity:
        """Which lesion of which scan this is. See `with_scan_fingerprint`."""
        return CaseIdentity.of_lesion(scan_fingerprint(self.scan), self.mask)

    @property
    def reasons(self) -> tuple[str, ...]:
        """The review reasons. There are none if the status is `ok`."""
        reasons = self.segmentation_reasons
        if self.classification:
            reasons += self.classification.review_reasons
        return tuple(dict.fromkeys(reasons))

    @property
    def status(self) -> Status:
        """The status, which is `ok` or `review`."""
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def notes(self) -> tuple[str, ...]:
        """Remarks for the user that do not affect the status."""
        if self.classification and self.classification.model.demonstration:
            return (*self.scan.notes, DEMONSTRATION)
        return self.scan.notes

    @property
    def diagnosis(self) -> Diagnosis | None:
        """The predicted class, or None if no model was given."""
        if (classification := self.classification) is None:
            return None
        if self.reasons:
            return Diagnosis(None, None, classification.score, classification.model)
        label = CYST if classification.probability >= classification.model.threshold else GRANULOMA
        return Diagnosis(
            label, classification.probability, classification.score, classification.model
        )

    def summary(self) -> dict[str, Any]:
        """The content of result.json."""
        found, seeds = self.diagnosis, self.seeds
        low_mm3, high_mm3 = self.volume_range_mm3 or (None, None)
        return {
            "status": self.status,
            "reasons": self.reasons,
            "notes": self.notes,
            "volume_mm3": self.volume_mm3,
            "volume_low_mm3": low_mm3,
            "volume_high_mm3": high_mm3,
            "expected_dice": self.expected_dice,
            "sensitivity_mm3": self.sensitivity_mm3,
            "diameter_mm": self.diameter_mm,
            "periapical_index": self.periapical_index,
            **self._anatomy_cells(),
            "distances_mm": dict(self.distances_mm),
            "features": dict(self.features),
            "diagnosis": found
            and {
                "label": found.label,
                "probability": found.probability,
                "score": found.score,
                "model": found.model.identity,
                "demonstration": found.model.demonstration,
                "record": found.model.describe(),
            },
            "method": self.probability_map and self.probability_map.method,
            "k": self.k,
            "clicks": seeds and vars(seeds),
            **naming_cells(self.scan),
        }

    def _anatomy_cells(self) -> dict[str, Any]:
        anatomy = self.anatomy
        return {name: getattr(anatomy, name) for name in _EXTENTS} | {
            "jaw_direction": anatomy.mesiodistal_lps,
            "jaw_direction_source": anatomy.direction_source,
            "thinnest_plate_mm": None if self.reasons else anatomy.thinnest_plate_mm,
            "perforation": self.perforation,
            "expansion": self.expansion,
        }

    def facts(self) -> list[tuple[str, str]]:
        """The main results as pairs of a name and a text, for display."""
        volume = f"{self.volume_mm3:.1f} mm³"
        if self.volume_range_mm3:
            volume += ", with a 90% range of {:.1f} to {:.1f} mm³".format(*self.volume_range_mm3)
        if self.sensitivity_mm3 is not None:
            volume += f" (other clicks changed it by up to {self.sensitivity_mm3:.1f} mm³)"
        facts = [("Volume", volume)]
        if self.accuracy:
            facts.append(("Expected Dice coefficient", f"{self.expected_dice:.2f}"))
        facts.append(("Largest diameter", f"{self.diameter_mm:.1f} mm"))
        facts += anatomy_facts(self._anatomy_cells() | {"periapical_index": self.periapical_index})
        for name, distance in self.distances_mm.items():
            facts.append((f"Distance to {name}", f"{distance:.1f} mm"))
        if self.classification:
            facts.append(("Diagnosis", str(self.diagnosis)))
        return facts

    @property
    def model_summary(self) -> str:
        """The model's validation summary, or a sentence that says how to get a model."""
        return self.classification.model.describe() if self.classification else NO_MODEL

    def __str__(self) -> str:
        facts = (f"{name}: {text}" for name, text in self.facts())
        return "\n".join(
            [f"Status: {self.status}", *self.reasons, *facts, *self.notes, self.model_summary]
        )


def anatomy_facts(cells: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The extents, the index and the plate of a lesion's summary, as pairs of name and text."""
    facts = [
        (name, "unknown" if cells[key] is None else f"{cells[key]:.1f} mm")
        for key, name in _EXTENTS.items()
    ]
    if cells["periapical_index"] is None:
        return facts
    index = str(cells["periapical_index"])
    if cells["expansion"]:
        index += " + E"
    if cells["perforation"]:
        index += " + D"
    if cells["mesiodistal_mm"] is None:
        index += " (jaw direction unknown)"
    plate = "unclear in this scan"
    if cells["perforation"] is not None:
        plate = "perforated" if cells["perforation"] else f"{cells['thinnest_plate_mm']:.1f} mm"
    return [*facts, ("Periapical index", index), ("Thinnest cortical plate", plate)]


def with_scan_fingerprint(lesion: Lesion, volume: Volume) -> Lesion:
    """Attach the fingerprint of the whole scan, which identifies copies of that scan."""
    source = scan_fingerprint(volume, lesion.scan)
    return replace(lesion, scan=replace(lesion.scan, source_fingerprint=source))
