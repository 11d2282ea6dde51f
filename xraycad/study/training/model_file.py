"""A trained model and its file: versioned JSON, checked on reading, with no code in it."""

import hashlib
import json
from abc import ABC, abstractmethod
from dataclasses import Field, dataclass, fields, is_dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Any, ClassVar, Self, get_args, get_origin, get_type_hints

import numpy as np

import xraycad
from xraycad.errors import InputError, OutputError, as_path, reading
from xraycad.imaging.grid import Floats
from xraycad.output import to_json, write_text
from xraycad.status import Method
from xraycad.study.io.sheets import plain
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.acquisition import Acquisition

FORMAT, FORMAT_VERSION = "xraycad-model", 2
MAX_MODEL_MB = 20
DEMO = "demo"
DEMONSTRATION = "Demonstration model, trained on simulated disease: not a finding about a patient."
NOVEL = "This case is unlike those that the model was trained on."
UNPROVEN = "The model was not shown to be better than chance; train it on more cases."
_MOST_GROUPS_LISTED = 4


@dataclass(frozen=True)
class ValidationSummary:
    """How a model's recipe did on held-out patients. Figures are (value, 95% low, high)."""

    cases: int
    patients: int
    auc: tuple[float, ...]
    sensitivity: tuple[float, ...]
    specificity: tuple[float, ...]

    def __str__(self) -> str:
        auc, low, high = self.auc
        return (
            f"held-out AUC {auc:.2f} ({low:.2f} to {high:.2f}), sensitivity "
            f"{self.sensitivity[0]:.0%}, specificity {self.specificity[0]:.0%}, {self.cases} cases"
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(ABC):
    """What every model carries: its recipe, its training set's statistics and its record.

    `groups` are the acquisition groups for which it gives classes, and `failed_groups` are the
    others of its training set. A model of format version 1 has None for its groups, and knows
    only the makers and models in `scanners`.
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
    demonstration: bool = False
    software: str = xraycad.__version__

    @abstractmethod
    def probability(self, features: Floats) -> Floats:
        """Of the positive class, for each row of features."""

    @cached_property
    def identity(self) -> str:
        """A short hash of everything in the model."""
        return _checksum(self._stored())[:12]

    @property
    def usable(self) -> bool:
        """Whether it was shown to beat chance, and so may give classes."""
        return self.validation.auc[1] > 0.5 and self.groups != ()

    def review_reasons_for(self, features: Floats, acquisition: Acquisition) -> tuple[str, ...]:
        """Why it should give no class for one row of features."""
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
        return plain(acquisition.scanner or acquisition.name) in map(plain, self.scanners)

    def _unseen(self, acquisition: Acquisition) -> str:
        known = [str(group) for group in self.groups or self.scanners] or ["unnamed devices"]
        listed = "; ".join(known[:_MOST_GROUPS_LISTED])
        if len(known) > _MOST_GROUPS_LISTED:
            listed += f"; and {len(known) - _MOST_GROUPS_LISTED} more"
        text = (
            f"The model was not validated for this scanner and protocol ({acquisition}). "
            f"It knows: {listed}."
        )
        could_be_known = not acquisition.scanner or any(map(acquisition.matches, self.groups or ()))
        if could_be_known and not acquisition.name:
            text += " If the image is from one of these, name it with --scanner."
        return text

    def _stored(self) -> Any:
        """A model of version 1 stays as it was, so that results still name it."""
        content = json.loads(to_json(_to_stored(self)))
        if self.groups is None:
            del content["groups"], content["failed_groups"]
        return content

    @property
    def cells(self) -> dict[str, Any]:
        """What each row of results says of its model."""
        return {"model": self.identity, "demonstration": "yes" if self.demonstration else "no"}

    def describe(self) -> str:
        """One line for a result: which model, and how well it did."""
        cohort = " on simulated disease (demonstration)" if self.demonstration else ""
        text = f"Model {self.identity}{cohort}: {self.validation}."
        if self.groups is None:
            text += " It was not validated within acquisition groups; train it again."
        return text

    def to_text(self) -> str:
        """The content of its file."""
        content, version = self._stored(), 1 if self.groups is None else FORMAT_VERSION
        head = {"format": FORMAT, "version": version, "kind": self.KIND}
        return to_json(head | {"checksum": _checksum(content), "model": content}, indent=None)

    def save(self, path: Path) -> None:
        """Write a new file. Results name their model, so a model file is never overwritten."""
        if (path := as_path(path, "The model's file")).exists():
            raise OutputError(f"{path} exists already; choose another folder.")
        write_text(path, self.to_text())

    @classmethod
    def load(cls, source: "str | PathLike[str] | Self") -> Self:
        """From a file, or "demo" for the demonstration model."""
        if isinstance(source, cls):
            return source
        if isinstance(source, Model):
            raise InputError(f"This is a {source.KIND} model, not a {cls.KIND} one.")
        path = as_path(source, "The model")
        if source == DEMO:
            path = Path(xraycad.__file__).with_name("models") / f"{cls.KIND}_demo.json"
        with reading(path):
            if path.stat().st_size > MAX_MODEL_MB * 1e6:
                raise InputError(f"{path.name} is past a model's limit of {MAX_MODEL_MB} MB.")
            model: Self = _from_stored(cls, cls._content(json.loads(path.read_bytes()), path))
            typical = model.novelty.mean[None]
            probability = model.probability(typical[:, : len(model.features)])
            if not np.isfinite([probability, model.novelty.distance(typical)]).all():
                raise InputError(f"{path.name} is damaged: it gives no probability.")
        return model

    @classmethod
    def _content(cls, stored: Any, path: Path) -> Any:
        if not isinstance(stored, dict) or stored.get("format") != FORMAT:
            raise InputError(f"{path.name} is not an XRayCAD model file.")
        if stored["version"] not in (1, FORMAT_VERSION):
            raise InputError(f"{path.name} has format version {stored['version']}; update XRayCAD.")
        if stored["kind"] != cls.KIND:
            raise InputError(f"{path.name} is a {stored['kind']} model, not a {cls.KIND} one.")
        if stored["checksum"] != _checksum(stored["model"]):
            raise InputError(f"{path.name} was changed or damaged after training; copy it again.")
        return {"groups": None, "failed_groups": []} | stored["model"]


def _checksum(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _json_key(field: Field[Any]) -> str:
    """A field's key in the file. A model's identity is a hash of these keys, so they are fixed."""
    return field.metadata.get("json_key", field.name)


def _to_stored(value: Any) -> Any:
    """A model, or one of its fields, as the values that its file holds."""
    if is_dataclass(value):
        return {_json_key(f): _to_stored(getattr(value, f.name)) for f in fields(value)}
    if isinstance(value, tuple):
        return [_to_stored(item) for item in value]
    return value


def _from_stored(kind: Any, value: Any) -> Any:
    """A JSON value as the type that a model's field declares."""
    if is_dataclass(kind) and isinstance(kind, type):
        hints = get_type_hints(kind)
        return kind(
            **{f.name: _from_stored(hints[f.name], value[_json_key(f)]) for f in fields(kind)}
        )
    if get_origin(kind) is UnionType:
        return None if value is None else _from_stored(get_args(kind)[0], value)
    if get_origin(kind) is tuple:
        return tuple(_from_stored(get_args(kind)[0], item) for item in value)
    return np.array(value, float) if kind == Floats else kind(value)
