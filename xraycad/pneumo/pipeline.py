"""One radiograph, from pixels to its zones, features and score."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray

from xraycad.errors import UnusableImageError, expect
from xraycad.imaging.fingerprint import fingerprint
from xraycad.imaging.grid import Floats
from xraycad.imaging.radiograph import Radiograph
from xraycad.imaging.radiograph_files import read_lung_mask, read_radiograph
from xraycad.pneumo.classifier.model import DEFAULT_WORKING_PIXEL_MM, PneumoModel
from xraycad.pneumo.classifier.profusion import profusion_inputs
from xraycad.pneumo.features.copies import FIRST_PROBES, probes
from xraycad.pneumo.features.film_quality import FilmQuality
from xraycad.pneumo.features.opacities import Opacities
from xraycad.pneumo.features.texture import measure_texture
from xraycad.pneumo.features.window import LungWindow
from xraycad.pneumo.lungs.chest import FROM_LUNG_WIDTH, Chest, find_chest
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.ilo import PROFUSIONS, Reading
from xraycad.progress import Progress, check_progress, ignore_progress
from xraycad.status import Method, Status
from xraycad.study.io.case_names import naming_cells
from xraycad.study.training.acquisition import Acquisition, check_scanner
from xraycad.study.training.model_file import DEMONSTRATION
from xraycad.threads import on_one_thread

NO_MODEL = (
    "No model was chosen, so no score is given. To train a model on your own cases, use 'xraycad "
    "pneumo train'."
)
ABOVE, BELOW = "above threshold", "below threshold"
UNSTABLE = (
    "The finding would change if the image had been processed a little differently, for example "
    "sharpened or compressed."
)


@dataclass(frozen=True, eq=False)
class Screening:
    """The result for one radiograph. Print it to see the main results.

    Attributes:
        reasons: why the status is `review` or `failed`. There are none if it is `ok`.
        notes: remarks for the user that do not affect the status.
        chest: the lungs and zones, or None if the image failed the technical check.
        features: the features by name, such as `energy_RU_LH1`.
        model: the model that was used, or None.
        score: the model's probability that a reader would classify the image as positive.
        zone_scores: that probability from each zone alone. These are not profusion grades.
        opacities: the output of the opacity network, or None if the image failed the check.
        estimated_profusion: the ILO subcategory that the model's readers would probably give. It
            needs a model that was trained on profusions, and the status `ok`.
        case: the `patient_id`, `study_date`, `accession` and `scanner` that the file states.
        passed_check: whether the image passed the technical check, whatever a model makes of it.
        fingerprint: a hash of the image's pixels.
    """

    reasons: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    chest: Chest | None = None
    features: Mapping[str, float] = field(default_factory=dict)
    model: PneumoModel | None = None
    score: float | None = None
    zone_scores: Mapping[str, float] = field(default_factory=dict)
    opacities: Opacities | None = None
    estimated_profusion: str | None = None
    case: Mapping[str, str] = field(default_factory=dict)
    passed_check: bool = False
    fingerprint: str = ""

    @property
    def status(self) -> Status:
        """The status, which is `ok`, `review` or `failed`."""
        if self.chest is None:
            return Status.FAILED
        return Status.REVIEW if self.reasons else Status.OK

    @property
    def finding(self) -> str | None:
        """Either "above threshold" or "below threshold". It needs a model and status `ok`."""
        if self.model is None or self.score is None or self.reasons:
            return None
        return ABOVE if self.score >= self.model.threshold else BELOW

    @property
    def opacity_index(self) -> float | None:
        """How much the lungs' texture is like opacities, from 0 to 100. It is not a finding."""
        return None if self.opacities is None else self.opacities.index

    @property
    def zone_indices(self) -> Mapping[str, float]:
        """The opacity index of each zone."""
        if self.opacities is None:
            return {}
        return dict(zip(ZONES, self.opacities.zone_indices.tolist(), strict=True))

    @property
    def zone_image(self) -> NDArray[np.uint8] | None:
        """The zones on the radiograph's own grid, labelled 1 to 6 in the order of `ZONES`."""
        return None if self.chest is None else self.chest.on_stored_grid(self.chest.zones)

    @property
    def heat_map(self) -> NDArray[np.uint8] | None:
        """The local opacity index on the radiograph's own grid. It is 0 outside the lungs."""
        if self.chest is None or self.opacities is None:
            return None
        return self.chest.on_stored_grid(self.opacities.heat_on(self.chest))

    @property
    def model_summary(self) -> str:
        """The model's validation summary, or a sentence that says how to get a model."""
        return self.model.describe() if self.model else NO_MODEL

    def __str__(self) -> str:
        lines = [f"Status: {self.status}", *self.reasons]
        if self.opacity_index is not None:
            zones = ", ".join(f"{zone} {index:.0f}" for zone, index in self.zone_indices.items())
            lines.append(f"Opacity index {self.opacity_index:.0f}, which is not a finding: {zones}")
        if self.model and self.score is not None:
            finding = self.finding or "no finding is given until the image is reviewed"
            lines.append(f"Score {self.score:.3f}, threshold {self.model.threshold:.3f}: {finding}")
            lines.append(", ".join(f"{zone} {p:.2f}" for zone, p in self.zone_scores.items()))
        if self.estimated_profusion:
            lines.append(f"Estimated profusion {self.estimated_profusion}")
        return "\n".join([*lines, *self.notes, self.model_summary])


@on_one_thread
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
    """Check a radiograph and measure its six lung zones. With a model, also score them.

    Args:
        radiograph: the image, or its path.
        model: a `PneumoModel`, the path of its file, or "demo". Without one there is no score.
        method: "default" or "paper", for the returned zones and features. If it is not given, the
            model's method is used. The score always comes from the model's own method.
        pixel_size_mm: the pixel size. It overrides the value in the file.
        lungs: your own lung mask, as a 2D array over the whole image or as a path. It replaces the
            automatic segmentation.
        inverted: whether the image is a negative, in which bone is dark. By default this is
            detected.
        scanner: the name of the device, as it was given in training. It is needed if the file does
            not name its device.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The result. If the image is not a usable chest radiograph, its status is `failed`.

    Raises:
        InputError: if a file cannot be read, or an argument is not valid.

    References:
        Zhu et al., BioMedical Engineering OnLine 13:141, 2014.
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
    acquisition = acquisition_of(radiograph, shown.chest, scanner)
    return _scored(shown, by_model_method, model, radiograph, acquisition)


def check_options(inverted: bool | None, scanner: str) -> None:
    """Refuse arguments of the wrong type."""
    expect(inverted, bool | np.bool_ | None, "`inverted` must be True, False or None")
    check_scanner(scanner)


def acquisition_of(radiograph: Radiograph, chest: Chest, scanner: str = "") -> Acquisition:
    """The acquisition group. An estimated pixel size depends on the patient, so is left out."""
    is_stated = chest.pixel_size_source != FROM_LUNG_WIDTH
    return Acquisition.of(radiograph, chest.pixel_size_mm if is_stated else (), scanner)


def measure(
    radiograph: Radiograph,
    method: Method,
    working_pixel_mm: float,
    user_lungs: NDArray[Any] | None = None,
    inverted: bool | None = None,
) -> Screening:
    """Find the zones, judge the image's quality and measure the features, without a score."""
    named: Any = {"case": naming_cells(radiograph), "fingerprint": fingerprint(radiograph.pixels)}
    try:
        chest = find_chest(radiograph, method, user_lungs, inverted)
        window = LungWindow.of(radiograph.pixels, chest)
        opacities = Opacities.of(window)
        features = measure_texture(window, working_pixel_mm, method, opacities)
    except UnusableImageError as error:
        return Screening((str(error),), radiograph.notes, **named)
    quality = FilmQuality.of(window, chest.orientation.upright(radiograph.pixels))
    reasons = (*chest.review_reasons, *quality.review_reasons(opacities.defects))
    notes = quality.notes(is_size_stated=chest.pixel_size_source != FROM_LUNG_WIDTH)
    found = Screening(reasons, (*notes, *chest.notes), chest, features, opacities=opacities)
    return replace(found, passed_check=not reasons, **named)


def _scored(
    shown: Screening,
    by_model_method: Screening,
    model: PneumoModel,
    radiograph: Radiograph,
    acquisition: Acquisition,
) -> Screening:
    reasons = tuple(dict.fromkeys(shown.reasons + by_model_method.reasons))
    if (chest := by_model_method.chest) is None:
        return replace(shown, reasons=reasons)
    if (pixel_mm := max(chest.pixel_size_mm)) > model.coarsest_pixel_mm:
        return replace(shown, reasons=(*reasons, too_coarse(pixel_mm, model.coarsest_pixel_mm)))
    inputs = model.inputs(by_model_method.features)[None]
    score, by_zone = float(model.probability(inputs)[0]), model.vote.zone_probabilities(inputs)
    reasons += model.review_reasons_for(inputs[0], acquisition)
    if not reasons and _flips(score, model, LungWindow.of(radiograph.pixels, chest)):
        reasons = (UNSTABLE,)
    return replace(
        shown,
        reasons=reasons,
        score=score,
        zone_scores=dict(zip(ZONES, by_zone[:, 0].tolist(), strict=True)),
        estimated_profusion=None if reasons else _profusion(inputs, score, model),
    )


def _profusion(inputs: Floats, score: float, model: PneumoModel) -> str | None:
    """The estimate is left out if it is positive and the finding is not, as it is the weaker."""
    if model.profusion is None:
        return None
    grade = int(model.profusion.predict(profusion_inputs(inputs, model.features))[0])
    if Reading.graded(grade).positive and score < model.threshold:
        return None
    return PROFUSIONS[grade]


def _flips(score: float, model: PneumoModel, window: LungWindow) -> bool:
    """Whether some ordinary processing of the image gives the other finding."""
    margin, largest_shift = model.margin(score), 0.0
    if model.sway and abs(margin) > model.sway:
        return False
    for count, probe in enumerate(probes(window), 1):
        opacities = Opacities.of(probe) if model.networks else None
        features = measure_texture(probe, model.working_pixel_mm, model.method, opacities)
        other = model.margin(model.probability(model.inputs(features)[None])[0])
        if (other >= 0) != (margin >= 0):
            return True
        largest_shift = max(largest_shift, abs(other - margin))
        if model.sway and count == FIRST_PROBES and largest_shift < abs(margin) / 2:
            return False
    return False


def too_coarse(pixel_mm: float, limit_mm: float) -> str:
    """The reason for giving no score."""
    return (
        f"The pixels of {pixel_mm:.2g} mm are too coarse for the model, which needs "
        f"{limit_mm:.2g} mm or finer. Without fine detail, a diseased lung could look healthy."
    )
