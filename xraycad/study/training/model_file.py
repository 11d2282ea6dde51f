"""A trained model and its file: versioned JSON, checked on reading, with no code in it."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

import xraycad
from xraycad.errors import ErrorKind, InputError, OutputError, as_path, reading
from xraycad.imaging.grid import Floats
from xraycad.output import to_json, write_text
from xraycad.status import Method
from xraycad.study.io.columns import normalised
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.records import Site, Usual, ValidationSummary
from xraycad.study.training.stored import OPTIONAL, from_stored, to_stored

FORMAT, FORMAT_VERSION = "xraycad-model", 2
MAX_MODEL_MB = 20
DEMO = "demo"
DEMONSTRATION = (
    "This result is from a demonstration model, which was trained on simulated disease. It is "
    "not a finding about a patient."
)
NOVEL = "This case is unlike the cases that the model was trained on."
UNPROVEN = "The model was not shown to be better than chance. Train it on more cases."
_MARK_LENGTH = 10
_MOST_GROUPS_LISTED = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What every trained model holds.

    Attributes:
        method: the method by which its features are measured.
        features: the names of its features.
        normalisation: how grey values were normalised, in words.
        scanners: the manufacturers and models of its training images.
        novelty: the statistics of its training set, which show when a case is unlike that set.
        threshold: the probability at and above which a case is positive.
        validation: its performance on held-out patients.
        groups: the acquisition groups for which it gives classes. A model of format version 1 has
            None, and is matched by `scanners` alone.
        failed_groups: the other groups of its training set.
        networks: the neural networks that its features rest on, each with a hash of its weights.
        demonstration: whether it was trained on phantoms.
        software: the version of XRayCAD that trained it.
        usual: the scores and the technical checks of its training cases. Older models have None.
        sites: its validations on new cases, from the first to the latest.
        images: a short hash of each image on which it was trained or validated.
        is_on_trial: true only while it is being validated. It then accepts every case.
    """

    KIND: ClassVar[str]

    method: Method
    features: tuple[str, ...]
    normalisation: str
    scanners: tuple[str, ...]
    novelty: Novelty
    threshold: float
    validation: ValidationSummary
    groups: tuple[Acquisition, ...] | None = None
    failed_groups: tuple[Acquisition, ...] = ()
    networks: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    demonstration: bool = False
    software: str = xraycad.__version__
    usual: Usual | None = field(default=None, metadata=OPTIONAL)
    sites: tuple[Site, ...] = field(default=(), metadata=OPTIONAL)
    images: tuple[str, ...] = field(default=(), metadata=OPTIONAL)
    is_on_trial: bool = field(default=False, metadata=OPTIONAL)

    @abstractmethod
    def probability(self, features: Floats) -> Floats:
        """The probability of the positive class, for each row of features."""

    @cached_property
    def identity(self) -> str:
        """A short hash of everything in the model."""
        return _checksum(self._stored())[:12]

    @property
    def usable(self) -> bool:
        """Whether the model was shown to be better than chance, so that it may give classes."""
        return (self.validation.auc[1] > 0.5 or bool(self.sites)) and self.groups != ()

    @property
    def latest_validation(self) -> ValidationSummary:
        """Its performance at its present threshold."""
        return self.sites[-1].validation if self.sites else self.validation

    def has_seen(self, fingerprint: str) -> bool:
        """Whether it was trained or validated on the image with this fingerprint."""
        return image_mark(fingerprint) in self._images

    @cached_property
    def _images(self) -> frozenset[str]:
        return frozenset(self.images)

    def sites_of(self, acquisition: Acquisition) -> list[Site]:
        """The validations on new cases in which an acquisition group passed."""
        return [site for site in self.sites if any(map(acquisition.matches, site.groups))]

    def is_novel(self, features: Floats, acquisition: Acquisition) -> bool:
        """Whether a case is unlike the training cases, and unlike the new cases of its group."""
        known = [self.novelty, *(site.novelty for site in self.sites_of(acquisition))]
        return all(novelty.distance(features[None])[0] > novelty.limit for novelty in known)

    def review_reasons_for(self, features: Floats, acquisition: Acquisition) -> tuple[str, ...]:
        """Why the model should give no class for this case. The result is empty if it may."""
        if self.is_on_trial:
            return ()
        review_reasons = []
        if self.is_novel(features, acquisition):
            review_reasons.append(NOVEL)
        if not self.usable:
            review_reasons.append(UNPROVEN)
        elif not self.knows(acquisition):
            review_reasons.append(self._unseen(acquisition))
        return tuple(review_reasons)

    def knows(self, acquisition: Acquisition) -> bool:
        """Whether an image is from one of the groups for which it gives classes."""
        if self.groups is not None:
            # One header can fit two groups that only the user's names tell apart.
            could_fail = any(map(acquisition.matches, self.failed_groups))
            return any(map(acquisition.matches, self.groups)) and not could_fail
        if not self.scanners:
            return not acquisition.scanner
        return normalised(acquisition.scanner or acquisition.name) in map(normalised, self.scanners)

    def _unseen(self, acquisition: Acquisition) -> str:
        known = [str(group) for group in self.groups or self.scanners] or ["unnamed devices"]
        listed = "; ".join(known[:_MOST_GROUPS_LISTED])
        if len(known) > _MOST_GROUPS_LISTED:
            listed += f"; and {len(known) - _MOST_GROUPS_LISTED} more"
        text = (
            f"The model was not validated for this scanner and protocol ({acquisition}). It was "
            f"validated for: {listed}."
        )
        could_be_known = not acquisition.scanner or any(map(acquisition.matches, self.groups or ()))
        if could_be_known and not acquisition.name:
            text += " If the image is from one of these scanners, name it with --scanner."
        return f"{text} To add a scanner, validate the model on cases from it."

    def _stored(self) -> Any:
        """The content of the file. A version 1 model keeps its fields, and so its identity."""
        content = json.loads(to_json(to_stored(self)))
        if self.groups is None:
            del content["groups"], content["failed_groups"]
        return content

    @property
    def cells(self) -> dict[str, Any]:
        """The cells that identify the model in each row of results."""
        return {"model": self.identity, "demonstration": "yes" if self.demonstration else "no"}

    def describe(self) -> str:
        """One line that names the model and gives its held-out performance."""
        kind = "demonstration model" if self.demonstration else "model"
        text = f"The {kind} has the ID {self.identity}."
        if any(site.earlier_threshold != self.threshold for site in self.sites):
            text += f" Its threshold of {self.threshold:.3f} was set for one site."
        else:
            text += f" {self.validation}"
        if self.sites:
            site = self.sites[-1]
            text += f" It is a copy of {site.parent}, which was validated again. {site.validation}"
        if self.groups is None:
            text += " It was not validated within acquisition groups. Train it again."
        return text

    def to_text(self) -> str:
        """The content of its file."""
        content, version = self._stored(), 1 if self.groups is None else FORMAT_VERSION
        head = {"format": FORMAT, "version": version, "kind": self.KIND}
        return to_json(head | {"checksum": _checksum(content), "model": content}, indent=None)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a new file.

        Args:
            path: the file to write.

        Raises:
            OutputError: if the file exists already. A model is never overwritten.
        """
        if (path := as_path(path, "The model's file")).exists():
            raise OutputError(
                f"{path} exists already, and a model is never overwritten. Choose another folder."
            )
        write_text(path, self.to_text())

    @classmethod
    def load(cls, source: "str | PathLike[str] | Self") -> Self:
        """Read a model from its file.

        Args:
            source: the path of a model.json, or "demo" for the demonstration model. A model that is
                already loaded is returned as it is.

        Returns:
            The model.

        Raises:
            InputError: if the file is not a valid model of this kind.
        """
        if isinstance(source, cls):
            return source
        if isinstance(source, Model):
            raise InputError(f"This is a {source.KIND} model, but a {cls.KIND} model is needed.")
        path = as_path(source, "The model")
        if source == DEMO:
            path = Path(xraycad.__file__).with_name("models") / f"{cls.KIND}_demo.json"
        with reading(path):
            if path.stat().st_size > MAX_MODEL_MB * 1e6:
                raise InputError(
                    f"{path.name} is larger than a model's limit of {MAX_MODEL_MB} MB.",
                    ErrorKind.TOO_LARGE,
                )
            model: Self = from_stored(cls, cls._content(json.loads(path.read_bytes()), path))
            typical = model.novelty.mean[None]
            probability = model.probability(typical[:, : len(model.features)])
            if not np.isfinite(probability + model.novelty.distance(typical)).all():
                raise InputError(
                    f"{path.name} is damaged: it gives no probability.", ErrorKind.DAMAGED_FILE
                )
        return model

    @classmethod
    def _content(cls, stored: Any, path: Path) -> Any:
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise InputError(f"{path.name} is not an XRayCAD model file.")
        if stored["version"] not in (1, FORMAT_VERSION):
            raise InputError(
                f"{path.name} has the newer format version {stored['version']}. Update XRayCAD."
            )
        if stored["kind"] != cls.KIND:
            raise InputError(
                f"{path.name} is a {stored['kind']} model, but a {cls.KIND} model is needed."
            )
        if stored["checksum"] != _checksum(stored["model"]):
            raise InputError(
                f"{path.name} was changed or damaged after training. Copy the original again.",
                ErrorKind.DAMAGED_FILE,
            )
        return {"groups": None, "failed_groups": []} | stored["model"]


def image_mark(fingerprint: str) -> str:
    """What a model keeps of an image's fingerprint: enough to know the image if it comes again."""
    return fingerprint[:_MARK_LENGTH]


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
