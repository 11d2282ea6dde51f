"""An outlined lesion, with all that is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from xraycad.errors import InputError
from xraycad.imaging.fingerprint import CaseIdentity, scan_fingerprint
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.classifier.model import CYST, GRANULOMA, PeriapicalModel
from xraycad.periapical.features import grey_features, largest_diameter_mm, periapical_index
from xraycad.periapical.segmentation.probability_map import ProbabilityMap
from xraycad.status import Status
from xraycad.study.training.model_file import DEMONSTRATION

NO_MODEL = "No model, so no diagnosis. Train one on your own cases with 'xraycad periapical train'."


@dataclass(frozen=True)
class Diagnosis:
    """A model's word. Where the lesion is under review, only the raw score is given.

    Attributes:
        label: "cyst" or "granuloma".
        probability: of a cyst.
        score: the rules' vote, from -1 (granuloma) to 1 (cyst).
        model: that gave it.
    """

    label: str | None
    probability: float | None
    score: float
    model: PeriapicalModel

    @property
    def name(self) -> str:
        """The label as a reader should see it."""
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
    """What a model makes of the outline of its own recipe, and its doubts about that outline."""

    model: PeriapicalModel
    score: float
    probability: float
    review_reasons: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Lesion:
    """An outline and its measurements.

    Attributes:
        mask: the outline, cropped to its extent.
        scan: the part of the scan around it.
        segmentation_reasons: about the scan and the outline.
        probability_map: the solved random walk; None for a mask that the user gave.
        k: the likelihood ratio at which the walk was cut.
        classification: a model's, if one was asked for.
        sensitivity_mm3: the most that other careful clicks changed the volume, if they were tried.
    """

    mask: Mask
    scan: Volume
    segmentation_reasons: tuple[str, ...]
    probability_map: ProbabilityMap | None = None
    k: float | None = None
    classification: Classification | None = None
    sensitivity_mm3: float | None = None

    @classmethod
    def from_probability_map(cls, probability_map: ProbabilityMap, k: float) -> Self:
        """Where a solved walk's likelihood ratio passes k."""
        mask, review_reasons = probability_map.threshold(k)
        return cls(
            mask,
            probability_map.roi.scan,
            probability_map.roi.scan.review_reasons + review_reasons,
            probability_map,
            k,
        )

    def with_k(self, k: float) -> Self:
        """At another k, with no new solve. A model keeps to its own k, so its vote stands."""
        if self.probability_map is None:
            raise InputError("A lesion given as a mask has no k.")
        return replace(
            self.from_probability_map(self.probability_map, k), classification=self.classification
        )

    @property
    def volume_mm3(self) -> float:
        """Voxel count times voxel volume."""
        return self.mask.volume_mm3

    @cached_property
    def diameter_mm(self) -> float:
        """The largest, in any direction."""
        return largest_diameter_mm(self.mask)

    @property
    def periapical_index(self) -> int:
        """Estrela's, approximated from `diameter_mm`."""
        return periapical_index(self.diameter_mm)

    @cached_property
    def features(self) -> Mapping[str, float]:
        """The paper's eight statistics of the grey values."""
        corner = self.scan.grid.to_kji(self.mask.grid.to_lps([0, 0, 0])).round().astype(int)
        box = tuple(slice(c, c + n) for c, n in zip(corner, self.mask.grid.shape, strict=True))
        return grey_features(self.scan.voxels[box][self.mask.voxels])

    @property
    def case_identity(self) -> CaseIdentity:
        """Which lesion of which scan this is; see `with_scan_fingerprint`."""
        return CaseIdentity.of_lesion(scan_fingerprint(self.scan), self.mask)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the status is not `ok`."""
        reasons = self.segmentation_reasons
        if self.classification:
            reasons += self.classification.review_reasons
        return tuple(dict.fromkeys(reasons))

    @property
    def status(self) -> Status:
        """`ok` or `review`."""
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def notes(self) -> tuple[str, ...]:
        """What else a user should know."""
        if self.classification and self.classification.model.demonstration:
            return (*self.scan.notes, DEMONSTRATION)
        return self.scan.notes

    @property
    def diagnosis(self) -> Diagnosis | None:
        """None without a model."""
        if (classification := self.classification) is None:
            return None
        if self.reasons:
            return Diagnosis(None, None, classification.score, classification.model)
        label = CYST if classification.probability >= classification.model.threshold else GRANULOMA
        return Diagnosis(
            label, classification.probability, classification.score, classification.model
        )

    def summary(self) -> dict[str, Any]:
        """What result.json holds."""
        found, seeds = self.diagnosis, self.probability_map and self.probability_map.roi.seeds
        return {
            "status": self.status,
            "reasons": self.reasons,
            "notes": self.notes,
            "volume_mm3": self.volume_mm3,
            "sensitivity_mm3": self.sensitivity_mm3,
            "diameter_mm": self.diameter_mm,
            "periapical_index": self.periapical_index,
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
            "scanner": self.scan.scanner,
        }

    def facts(self) -> list[tuple[str, str]]:
        """The main results, named and worded for a reader."""
        volume = f"{self.volume_mm3:.1f} mm³"
        if self.sensitivity_mm3 is not None:
            volume += f" (other clicks changed it by up to {self.sensitivity_mm3:.1f} mm³)"
        facts = [
            ("Volume", volume),
            ("Largest diameter", f"{self.diameter_mm:.1f} mm"),
            ("Periapical index", f"{self.periapical_index} (approximate)"),
        ]
        if self.classification:
            facts.append(("Diagnosis", str(self.diagnosis)))
        return facts

    @property
    def model_summary(self) -> str:
        """The model's record, or the way to a model."""
        return self.classification.model.describe() if self.classification else NO_MODEL

    def __str__(self) -> str:
        facts = (f"{name}: {text}" for name, text in self.facts())
        return "\n".join(
            [f"Status: {self.status}", *self.reasons, *facts, *self.notes, self.model_summary]
        )


def with_scan_fingerprint(lesion: Lesion, volume: Volume) -> Lesion:
    """With the fingerprint of the whole scan, by which its other lesions and copies are known."""
    source = scan_fingerprint(volume, lesion.scan)
    return replace(lesion, scan=replace(lesion.scan, source_fingerprint=source))
