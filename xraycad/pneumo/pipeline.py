"""One radiograph, from pixels to its zones, features and score."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import UnusableImageError, expect
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_lung_mask, read_radiograph
from xraycad.pneumo.classifier.model import DEFAULT_WORKING_PIXEL_MM, PneumoModel
from xraycad.pneumo.features.texture import measure_texture
from xraycad.pneumo.lungs.chest import FROM_LUNG_WIDTH, Chest, find_chest
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.progress import Progress, check_progress, ignore_progress
from xraycad.status import Method, Status
from xraycad.study.training.acquisition import Acquisition, check_scanner
from xraycad.study.training.model_file import DEMONSTRATION

NO_MODEL = "No model, so no score. Train one on your own cases with 'xraycad pneumo train'."
ABOVE, BELOW = "above threshold", "below threshold"


@dataclass(frozen=True, eq=False)
class Screening:
    """What was found in one radiograph.

    Attributes:
        reasons: why the status is not `ok`.
        notes: what else a user should know.
        chest: its outline; None if the image failed the technical check.
        features: by name, such as `energy_RU_LH1`.
        model: the one that was asked for.
        score: the model's probability of a positive reading.
        zone_scores: the same from each zone alone. They are no profusion grades.
    """

    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    chest: Chest | None = None
    features: Mapping[str, float] = field(default_factory=dict)
    model: PneumoModel | None = None
    score: float | None = None
    zone_scores: Mapping[str, float] = field(default_factory=dict)

    @property
    def status(self) -> Status:
        """`ok`, `review` or `failed`."""
        if self.chest is None:
            return Status.FAILED
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def finding(self) -> str | None:
        """The score against the model's threshold; only where the status is `ok`."""
        if self.model is None or self.score is None or self.reasons:
            return None
        return ABOVE if self.score >= self.model.threshold else BELOW

    @property
    def zone_image(self) -> NDArray[np.uint8] | None:
        """1-6 in the order of `ZONES`, on the radiograph's own grid."""
        return None if self.chest is None else self.chest.zone_image()

    @property
    def model_summary(self) -> str:
        """The model's record, or the way to a model."""
        return self.model.describe() if self.model else NO_MODEL

    def __str__(self) -> str:
        lines = [f"Status: {self.status}", *self.reasons]
        if self.model and self.score is not None:
            finding = self.finding or "no finding is given until the image is reviewed"
            lines.append(f"Score {self.score:.3f}, threshold {self.model.threshold:.3f}: {finding}")
            lines.append(", ".join(f"{zone} {p:.2f}" for zone, p in self.zone_scores.items()))
        return "\n".join([*lines, *self.notes, self.model_summary])


def screen(
    radiograph: Radiograph | str | PathLike[str],
    *,
    model: PneumoModel | str | PathLike[str] | None = None,
    method: str | None = None,
    pixel_size_mm: float | None = None,
    lungs: NDArray[Any] | str | PathLike[str] | None = None,
    inverted: bool | None = None,
    scanner: str = "",
    progress: Progress = ignore_progress,
) -> Screening:
    """Check a radiograph, measure its six zones and, with a model, score them.

    Args:
        radiograph: one in memory, or its file.
        model: a model, its file, or "demo".
        method: "default" or "paper"; by default the model's. The score always follows the model.
        pixel_size_mm: in the place of what the file says.
        lungs: a mask of the user's own, or its file, in the place of ours.
        inverted: whether dense tissue is dark; by default the image shows it.
        scanner: the device's name as the model knows it, for a file that names none.
        progress: told the share done; may raise to cancel.

    Raises:
        InputError: for a file that cannot be read. An image that can is `failed` instead.
    """
    check_progress(progress)
    check_options(inverted, scanner)
    model = None if model is None else PneumoModel.load(model)
    method = Method(method or (model.method if model else Method.DEFAULT))
    if not isinstance(radiograph, Radiograph):
        radiograph = read_radiograph(radiograph)
    radiograph = radiograph.with_pixel_size(pixel_size_mm)
    user_lungs = read_lung_mask(lungs, radiograph) if isinstance(lungs, str | PathLike) else lungs
    working_mm = model.working_pixel_mm if model else DEFAULT_WORKING_PIXEL_MM
    progress(0.2)
    shown = measure(radiograph, method, working_mm, user_lungs, inverted)
    progress(0.9)
    if model is None:
        return shown
    shown = replace(shown, model=model)
    if model.demonstration:
        shown = replace(shown, notes=(*shown.notes, DEMONSTRATION))
    if shown.chest is None:
        return shown
    by_model_method = shown
    if method is not model.method:
        by_model_method = measure(radiograph, model.method, working_mm, user_lungs, inverted)
    return _scored(shown, by_model_method, model, acquisition_of(radiograph, shown.chest, scanner))


def check_options(inverted: bool | None, scanner: str) -> None:
    """Refuse arguments of the wrong type."""
    expect(inverted, bool | np.bool_ | None, "`inverted` must be True, False or None")
    check_scanner(scanner)


def acquisition_of(radiograph: Radiograph, chest: Chest, scanner: str = "") -> Acquisition:
    """An estimated pixel size tells of the patient, and not of the protocol."""
    is_stated = chest.pixel_size_source != FROM_LUNG_WIDTH
    return Acquisition.of(radiograph, chest.pixel_size_mm if is_stated else (), scanner)


def measure(
    radiograph: Radiograph,
    method: Method,
    working_pixel_mm: float,
    user_lungs: NDArray[Any] | None = None,
    inverted: bool | None = None,
) -> Screening:
    """Everything but the score."""
    try:
        chest = find_chest(radiograph, method, user_lungs, inverted)
        features = measure_texture(
            chest.orientation.upright(radiograph.pixels),
            chest.zones,
            chest.pixel_size_mm,
            working_pixel_mm,
            inverted=chest.orientation.inverted,
            energies_only=method is Method.PAPER,
        )
    except UnusableImageError as error:
        return Screening((str(error),), radiograph.notes)
    return Screening(chest.review_reasons, chest.notes, chest, features)


def _scored(
    shown: Screening, by_model_method: Screening, model: PneumoModel, acquisition: Acquisition
) -> Screening:
    reasons = tuple(dict.fromkeys(shown.reasons + by_model_method.reasons))
    if by_model_method.chest is None:
        return replace(shown, reasons=reasons)
    if (pixel_mm := max(by_model_method.chest.pixel_size_mm)) > model.coarsest_pixel_mm:
        return replace(shown, reasons=(*reasons, too_coarse(pixel_mm, model.coarsest_pixel_mm)))
    inputs = model.inputs(by_model_method.features)
    by_zone = model.vote.zone_probabilities(inputs[None])[:, 0]
    return replace(
        shown,
        reasons=reasons + model.review_reasons_for(inputs, acquisition),
        score=float(model.probability(inputs[None])[0]),
        zone_scores=dict(zip(ZONES, by_zone.tolist(), strict=True)),
    )


def too_coarse(pixel_mm: float, limit_mm: float) -> str:
    """The reason for giving no score."""
    return (
        f"The pixels of {pixel_mm:.2g} mm are too coarse for the model, which needs {limit_mm:.2g} "
        "mm or finer: missing detail would read as healthy."
    )
