"""A trained model and its file: versioned JSON, checked on reading, with no code in it."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import Field, dataclass, field, fields, is_dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import numpy as np

import xraycad
from xraycad.errors import ErrorKind, InputError, OutputError, as_path, reading
from xraycad.imaging.grid import Floats
from xraycad.output import to_json, write_text
from xraycad.status import Method
from xraycad.study.io.columns import normalised
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.acquisition import Acquisition

FORMAT, FORMAT_VERSION = "xraycad-model", 2
MAX_MODEL_MB = 20
DEMO = "demo"
DEMONSTRATION = (
    "This result is from a demonstration model, which was trained on simulated disease. It is "
    "not a finding about a patient."
)
NOVEL = "This case is unlike the cases that the model was trained on."
UNPROVEN = "The model was not shown to be better than chance. Train it on more cases."
# A file has such a field only if it is set, so a model that predates it keeps its identity.
OPTIONAL = {"optional": True}
_MOST_GROUPS_LISTED = 4


@dataclass(frozen=True)
class ValidationSummary:
    """How well a model's training pipeline did on held-out patients.

    Attributes:
        cases: the number of cases.
        patients: the number of patients.
        auc: the AUC, followed by the two ends of its 95% confidence interval.
        sensitivity: the sensitivity, with its interval in the same form.
        specificity: the specificity, with its interval in the same form.
    """

    cases: int
    patients: int
    auc: tuple[float, ...]
    sensitivity: tuple[float, ...]
    specificity: tuple[float, ...]

    def __str__(self) -> str:
        auc, low, high = self.auc
        return (
            f"On {self.cases} held-out cases, its AUC was {auc:.2f} (95% CI {low:.2f} to "
            f"{high:.2f}), its sensitivity was {self.sensitivity[0]:.0%} and its specificity was "
            f"{self.specificity[0]:.0%}."
        )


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
        return self.validation.auc[1] > 0.5 and self.groups != ()

    def review_reasons_for(self, features: Floats, acquisition: Acquisition) -> tuple[str, ...]:
        """Why the model should give no class for this case. The result is empty if it may."""
        review_reasons = []
        if self.novelty.distance(features[None])[0] > self.novelty.limit:
            review_reasons.append(NOVEL)
        if not self.usable:
            review_reasons.append(UNPROVEN)
        elif not self._knows(acquisition):
            review_reasons.append(self._unseen(acquisition))
        return tuple(review_reasons)

    def _knows(self, acquisition: Acquisition) -> bool:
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
        return text

    def _stored(self) -> Any:
        """The content of the file. A version 1 model keeps its fields, and so its identity."""
        content = json.loads(to_json(_to_stored(self)))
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
        text = f"The {kind} has the ID {self.identity}. {self.validation}"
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
            model: Self = _from_stored(cls, cls._content(json.loads(path.read_bytes()), path))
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


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _json_key(field: Field[Any]) -> str:
    """A field's key in the file. A model's identity is a hash of these keys, so they are fixed."""
    return field.metadata.get("json_key", field.name)


def _is_optional(field: Field[Any]) -> bool:
    return "optional" in field.metadata


def _to_stored(value: Any) -> Any:
    """A model, or one of its fields, as the values that its file holds."""
    if is_dataclass(value):
        used = [f for f in fields(value) if not _is_optional(f) or getattr(value, f.name)]
        return {_json_key(f): _to_stored(getattr(value, f.name)) for f in used}
    if isinstance(value, tuple):
        return [_to_stored(item) for item in value]
    return value


def _from_stored(kind: Any, value: Any) -> Any:
    """A JSON value as the type that a model's field declares."""
    if is_dataclass(kind) and isinstance(kind, type):
        hints = get_type_hints(kind)
        used = [f for f in fields(kind) if not _is_optional(f) or _json_key(f) in value]
        return kind(**{f.name: _from_stored(hints[f.name], value[_json_key(f)]) for f in used})
    if get_origin(kind) is UnionType:
        return None if value is None else _from_stored(get_args(kind)[0], value)
    if get_origin(kind) is tuple:
        return tuple(_from_stored(get_args(kind)[0], item) for item in value)
    return np.array(value, float) if kind == Floats else kind(value)
