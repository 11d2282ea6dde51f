"""Whether the scores or the technical checks of a batch differ from its model's own record."""

import datetime
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xraycad.pneumo.classifier.model import PneumoModel
from xraycad.study.stats.metrics import Estimate, proportion
from xraycad.study.training.acquisition import Acquisition
from xraycad.study.training.model_file import DEMONSTRATION, NOVEL
from xraycad.study.training.records import Usual

LEAST_IMAGES = 20
# A change must be larger than chance explains, and larger than these shares.
_MOST_EXTRA_FLAGGED, _MOST_NOVEL, _MOST_SHIFT = 0.1, 0.1, 0.2
_MOST_PREVALENCE = 0.3  # disease alone may raise this share of the scores
_MOST_WARNINGS = 12
Rows = Sequence[Mapping[str, Any]]


def audit(model: PneumoModel | None, rows: Rows) -> tuple[list[str], list[str]]:
    """Warnings and other messages about a batch. Each device is checked whole, and by month."""
    if model is None:
        return [], []
    by_device: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        if "device" in row and not row["is_seen"] and "duplicate_of" not in row:
            by_device.setdefault(row["device"], []).append(row)
    checked = {device: some for device, some in by_device.items() if len(some) >= LEAST_IMAGES}
    drifts = [text for device, some in checked.items() for text in _of_device(model, device, some)]
    warnings = drifts[:_MOST_WARNINGS]
    if len(drifts) > _MOST_WARNINGS:
        warnings.append(f"There are {len(drifts) - _MOST_WARNINGS} more warnings of drift.")
    messages = []
    if unknown := _from_unknown_groups(model, rows):
        warnings.append(
            f"Images from a scanner or protocol for which the model was not validated: {unknown}. "
            "They have no finding. Have a sample of them read, and validate the model on it."
        )
    if checked and not warnings:
        count = sum(map(len, checked.values()))
        messages.append(f"No drift from the model's record was found in {count:,} images.")
    if checked and model.usual is None:
        messages.append(
            "This model has only a short record. To check drift fully, validate it with --accept."
        )
    if len(rows) >= LEAST_IMAGES and len(checked) < max(len(by_device), 1):
        messages.append(
            f"Drift is not checked for a device with fewer than {LEAST_IMAGES} new images."
        )
    return [DEMONSTRATION, *warnings] if model.demonstration else warnings, messages


def _from_unknown_groups(model: PneumoModel, rows: Rows) -> int:
    counts = Counter(Acquisition(**row["acquisition"]) for row in rows if "acquisition" in row)
    return sum(count for group, count in counts.items() if model.usable and not model.knows(group))


def _of_device(model: PneumoModel, device: str, rows: Rows) -> Iterator[str]:
    stated: Any = next((row["acquisition"] for row in rows if "acquisition" in row), {})
    sites = model.sites_of(Acquisition(**stated))
    usual = sites[-1].usual if sites else model.usual
    whole = dict(_drifts(model, usual, rows))
    yield from (f"Drift on {device}: {text}" for text in whole.values())
    by_month: dict[str, list[Mapping[str, Any]]] = {}
    for row in rows:
        if isinstance(date := row.get("study_date"), datetime.date):
            by_month.setdefault(f"{date:%Y-%m}", []).append(row)
    for month, some in sorted(by_month.items()):
        for kind, text in _drifts(model, usual, some) if len(some) >= LEAST_IMAGES else ():
            if kind not in whole:
                yield f"Drift on {device} in {month}: {text}"


def _share(flags: Sequence[bool]) -> Estimate:
    return proportion(sum(flags) / len(flags), len(flags))


def _drifts(model: PneumoModel, usual: Usual | None, rows: Rows) -> Iterator[tuple[str, str]]:
    """Each kind of drift that these images show, with a sentence on it."""
    if usual:
        now = _share([not row["passed_check"] for row in rows])
        before = proportion(usual.flagged / usual.images, usual.images)
        if now.low > before.high and now.value > before.value + _MOST_EXTRA_FLAGGED:
            yield (
                "technical",
                f"{now.value:.0%} of {len(rows):,} images did not pass the technical check, "
                "against "
                f"{before.value:.0%} in the model's record.",
            )
    scored = [row for row in rows if row.get("score") is not None]
    if len(scored) < LEAST_IMAGES:
        return
    if (novel := _share([NOVEL in row["reasons"] for row in scored])).low > _MOST_NOVEL:
        yield "novel", f"{novel.value:.0%} of the images are unlike those that the model knows."
    if direction := _shift(model, usual, [row["score"] for row in scored]):
        causes = {
            "lower": "The model may now miss disease.",
            "higher": "Either disease is very common here, or the images have changed.",
        }
        yield (
            direction,
            f"the scores are {direction} than in the model's record. {causes[direction]} Have a "
            "sample read, and validate the model on it.",
        )


def _shift(model: PneumoModel, usual: Usual | None, scores: Sequence[float]) -> str:
    """Most workers are negative, so about half should score below the negatives' usual median."""
    if usual is None:
        referred = _share([score >= model.threshold for score in scores])
        return (
            "higher"
            if referred.low > 1 - model.validation.specificity[1] + _MOST_PREVALENCE
            else ""
        )
    below, half = (
        _share([score < usual.negative_median for score in scores]),
        proportion(0.5, usual.negatives),
    )
    if below.low > half.high and below.value > 0.5 + _MOST_SHIFT:
        return "lower"
    if below.high < half.low * (1 - _MOST_PREVALENCE) and below.value < 0.5 - _MOST_SHIFT:
        return "higher"
    return ""
