"""An outlined lesion, with all that is known of it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from xraycad.errors import InputError
from xraycad.imaging.fingerprint import Subject, scan_fingerprint
from xraycad.imaging.volume import Mask, Volume
from xraycad.periapical.classifier.model import CLASSES, PeriapicalModel
from xraycad.periapical.features import grey_features, largest_diameter_mm, periapical_index
from xraycad.periapical.segmentation.probability_map import Walk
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
        return self.label + " (demonstration)" * self.model.demonstration

    def __str__(self) -> str:
        return self.name + (f", probability of a cyst {self.probability:.2f}" if self.label else "")


@dataclass(frozen=True)
class Vote:
    """What a model makes of the outline of its own recipe, and its doubts about that outline."""

    model: PeriapicalModel
    score: float
    probability: float
    doubts: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Lesion:
    """An outline and its measurements.

    Attributes:
        mask: the outline, cropped to its extent.
        scan: the part of the scan around it.
        doubts: about the scan and the outline.
        walk: the solved random walk; None for a mask that the user gave.
        k: the likelihood ratio at which the walk was cut.
        vote: a model's, if one was asked for.
        sensitivity_mm3: the most that other careful clicks changed the volume, if they were tried.
    """

    mask: Mask
    scan: Volume
    doubts: tuple[str, ...]
    walk: Walk | None = None
    k: float | None = None
    vote: Vote | None = None
    sensitivity_mm3: float | None = None

    @classmethod
    def cut(cls, walk: Walk, k: float) -> Self:
        """Where a solved walk's likelihood ratio passes k."""
        mask, doubts = walk.outline(k)
        return cls(mask, walk.site.scan, walk.site.scan.doubts + doubts, walk, k)

    def with_k(self, k: float) -> Self:
        """At another k, with no new solve. A model keeps to its own k, so its vote stands."""
        if self.walk is None:
            raise InputError("A lesion given as a mask has no k.")
        return replace(self.cut(self.walk, k), vote=self.vote)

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
    def subject(self) -> Subject:
        """Which lesion of which scan this is; see `identified`."""
        return Subject.of_lesion(scan_fingerprint(self.scan), self.mask)

    @property
    def reasons(self) -> tuple[str, ...]:
        """Why the status is not `ok`."""
        return tuple(dict.fromkeys(self.doubts + (self.vote.doubts if self.vote else ())))

    @property
    def status(self) -> Status:
        """`ok` or `review`."""
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def notes(self) -> tuple[str, ...]:
        """What else a user should know."""
        return self.scan.notes + (DEMONSTRATION,) * bool(
            self.vote and self.vote.model.demonstration
        )

    @property
    def diagnosis(self) -> Diagnosis | None:
        """None without a model."""
        if (vote := self.vote) is None:
            return None
        if self.reasons:
            return Diagnosis(None, None, vote.score, vote.model)
        label = CLASSES[vote.probability >= vote.model.threshold]
        return Diagnosis(label, vote.probability, vote.score, vote.model)

    def summary(self) -> dict[str, Any]:
        """What result.json holds."""
        found, clicks = self.diagnosis, self.walk and self.walk.site.clicks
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
            "method": self.walk and self.walk.method,
            "k": self.k,
            "clicks": clicks and vars(clicks),
            "scanner": self.scan.scanner,
        }

    def facts(self) -> list[tuple[str, str]]:
        """The main results, named and worded for a reader."""
        spread = (
            "" if self.sensitivity_mm3 is None else f" ± {self.sensitivity_mm3:.1f} by the clicks"
        )
        return [
            ("Volume", f"{self.volume_mm3:.1f} mm³{spread}"),
            ("Largest diameter", f"{self.diameter_mm:.1f} mm"),
            ("Periapical index", f"{self.periapical_index} (approximate)"),
            *([("Diagnosis", str(self.diagnosis))] if self.vote else []),
        ]

    @property
    def about_model(self) -> str:
        """The model's record, or the way to a model."""
        return self.vote.model.describe() if self.vote else NO_MODEL

    def __str__(self) -> str:
        facts = (f"{name}: {text}" for name, text in self.facts())
        return "\n".join(
            [f"Status: {self.status}", *self.reasons, *facts, *self.notes, self.about_model]
        )


def identified(lesion: Lesion, volume: Volume) -> Lesion:
    """With the fingerprint of the whole scan, by which its other lesions and copies are known."""
    source = scan_fingerprint(volume, lesion.scan)
    return replace(lesion, scan=replace(lesion.scan, source_fingerprint=source))
