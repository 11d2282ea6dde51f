"""From a sheet of radiographs and their readings to a validated model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike

import numpy as np
from threadpoolctl import threadpool_limits

from xraycad.errors import InputError, as_path, check_seed, expect
from xraycad.imaging.grid import Floats
from xraycad.imaging.radiograph import check_pixel_size
from xraycad.pneumo.classifier import comparisons
from xraycad.pneumo.classifier.estimator import DEFAULT_CS, ZoneEnsemble
from xraycad.pneumo.classifier.model import PneumoModel, as_inputs, default_networks, level_of
from xraycad.pneumo.classifier.profusion import profusion_inputs
from xraycad.pneumo.classifier.profusion_study import study_profusion
from xraycad.pneumo.cohort import measure_cohort
from xraycad.pneumo.features.copies import TRAINING_COPIES
from xraycad.pneumo.features.texture import feature_names
from xraycad.pneumo.features.window import NORMALISATION
from xraycad.pneumo.lungs.zones import ZONES
from xraycad.pneumo.readings.grades import contradiction_warnings
from xraycad.pneumo.readings.sheet import ImageReadings, read_image_readings, reading_rows
from xraycad.progress import Progress, ignore_progress, part_of
from xraycad.status import Method
from xraycad.study.batch.runner import Workers
from xraycad.study.io.pages import Table
from xraycad.study.io.sheets import Sheet
from xraycad.study.stats.metrics import Labels, threshold_for, workload
from xraycad.study.stats.novelty import Novelty
from xraycad.study.training.cohort import Cohort, Exclusions
from xraycad.study.training.cross_validation import MODEL, Prediction
from xraycad.study.training.results import StudyFiles, TrainingResult
from xraycad.study.training.study import Study

PAPER_BASELINE = "The paper's classifier on the same lungs"
MOST_CASES_FOR_KERNELS = 1000
MOST_CASES_FOR_PAPER = 2000


@dataclass(frozen=True)
class Options:
    """The options of `train`.

    Attributes:
        method: "default" or "paper".
        sensitivity: the target sensitivity. The decision threshold is set to reach it.
        prevalence: the expected fraction of positive cases among the people to be screened. It is
            used only to estimate the referrals per 1,000 people.
        kernels: whether to compare the other SVM kernels of the paper too.
        finest_level: the finest wavelet level to use, from 1 to 7. Each level that is left out lets
            the model accept pixels twice as large.
        pixel_size_mm: the pixel size. It overrides the value in the image files.
        seed: the random seed of the cross-validation folds and the bootstrap.
        by: columns of the sheet that divide the cases into subgroups in the report.
    """

    method: str = "default"
    sensitivity: float = 0.9
    prevalence: float = 0.02
    kernels: bool = False
    finest_level: int = 1
    pixel_size_mm: float | None = None
    seed: int = 0
    by: str | Sequence[str] = ()

    def __post_init__(self) -> None:
        Method(self.method)
        check_seed(self.seed)
        for share in (self.sensitivity, self.prevalence):
            expect(share, Real, "Sensitivity and prevalence must be numbers")
        if self.finest_level not in range(1, 8):
            raise InputError("The finest wavelet level must be a whole number from 1 to 7.")
        if not (0 < self.sensitivity < 1 and 0 < self.prevalence < 1):
            raise InputError("Sensitivity and prevalence must be between 0 and 1, such as 0.9.")
        if self.pixel_size_mm is not None:
            check_pixel_size(self.pixel_size_mm)


def train(
    sheet: Sheet | str | PathLike[str],
    out: str | PathLike[str],
    options: Options | None = None,
    *,
    workers: Workers | None = None,
    progress: Progress = ignore_progress,
) -> TrainingResult[PneumoModel]:
    """Train and validate a model that screens radiographs for pneumoconiosis.

    Args:
        sheet: a sheet with the columns `image`, `patient` and `reading`.
        out: the folder for model.json, validation.json and report.html.
        options: the method, the target sensitivity and the other options.
        workers: where the images are measured. By default it uses one process for each core.
        progress: a function that is called with the fraction done. It may raise `CancelledError`.

    Returns:
        The model, its held-out results and the warnings.

    Raises:
        InputError: if the sheet cannot be read, or a class has fewer than 8 usable patients.
        OutputError: if the results cannot be written, or would overwrite the user's work.

    References:
        Zhu et al., BioMedical Engineering OnLine 13:141, 2014.
    """
    sheet, out, options, workers = (
        Sheet.of(sheet),
        as_path(out, "`out`"),
        options or Options(),
        workers or Workers(),
    )
    expect(options, Options, "`options` must be a pneumo.Options")
    exclusions, rows = Exclusions(), reading_rows(sheet)
    files = StudyFiles(rows, out, options.by, options.prevalence)
    images = read_image_readings(sheet, exclusions, rows)
    if options.kernels and len(images) > MOST_CASES_FOR_KERNELS:
        raise InputError(
            f"Other kernels can be compared on at most {MOST_CASES_FOR_KERNELS:,} images."
        )
    with files.cache() as store:
        cohort, working_mm = measure_cohort(
            images,
            exclusions,
            store,
            Method(options.method),
            options.pixel_size_mm,
            workers,
            part_of(progress, 0, 0.7),
        )
    with threadpool_limits(1):  # the same sums in the same order, on any number of cores
        study, model = fit_and_validate(
            cohort, working_mm, options, workers.count, part_of(progress, 0.7, 1)
        )
    _describe_readings(study, images)
    study.warnings += contradiction_warnings(rows)
    if model.networks:
        inputs = profusion_inputs(cohort.values[:, 0], feature_names())
        model = replace(model, profusion=study_profusion(study, inputs, images))
    title, methods = "PneumoCAD training report", [_methods(model, options), study.protocol]
    return files.write(study, model, title=title, summary=model.describe(), methods=methods)


class _Pipeline:
    """Everything that is fitted in a fold: the ensemble, its threshold and the baselines."""

    def __init__(self, cohort: Cohort, options: Options) -> None:
        self._cohort, self._options = cohort, options
        self.paper = Method(options.method) is Method.PAPER
        names = np.array(feature_names(energies_only=self.paper))
        used = np.array([level_of(name) >= options.finest_level for name in names])
        self.names = tuple(names[used].tolist())
        versions = as_inputs(cohort.values[..., used], self.names)
        self.inputs, self.copies = versions[:, 0], versions[:, 1:]
        self._energies = np.char.startswith(self.names, "energy_")

    def fit(self, train: Labels, inputs: Floats, method: str) -> tuple[ZoneEnsemble, float]:
        labels = self._cohort.labels[train]
        ensemble = ZoneEnsemble(method, random_state=self._options.seed)
        ensemble.fit(inputs[train], labels, self._cohort.patients[train], self.copies[train])
        return ensemble, threshold_for(labels, ensemble.held_out_, self._options.sensitivity)

    def __call__(self, train: Labels) -> dict[str, Prediction]:
        labels = self._cohort.labels

        prediction = Prediction.of_probabilities
        ensemble, threshold = self.fit(train, self.inputs, self._options.method)
        found = {MODEL: prediction(ensemble.vote_.probability(self.inputs), threshold)}
        if not self.paper and len(labels) <= MOST_CASES_FOR_PAPER:
            energies = self.inputs[:, self._energies]
            baseline, threshold = self.fit(train, energies, Method.PAPER)
            found[PAPER_BASELINE] = prediction(baseline.vote_.probability(energies), threshold)
        for kernel, name in comparisons.KERNELS.items() if self._options.kernels else ():
            found[f"The paper's classifier, {name} kernel"] = comparisons.kernel_vote(
                kernel, self.inputs[:, self._energies], labels, train
            )
        for zone, alone in zip(ZONES, ensemble.vote_.zone_probabilities(self.inputs), strict=True):
            found[f"Zone {zone} alone"] = prediction(alone, 0.5)
        return found


def fit_and_validate(
    cohort: Cohort, working_mm: float, options: Options, jobs: int, progress: Progress
) -> tuple[Study, PneumoModel]:
    """Validate the pipeline on a measured cohort, then fit the final model to all cases."""
    pipeline = _Pipeline(cohort, options)
    study = Study(cohort, pipeline, options.seed, jobs)
    summary = study.validate(part_of(progress, 0, 0.4))
    ensemble, threshold = pipeline.fit(
        np.ones(len(cohort.labels), bool), pipeline.inputs, options.method
    )
    model = PneumoModel(
        method=Method(options.method),
        features=pipeline.names,
        normalisation=NORMALISATION,
        novelty=Novelty.fit(pipeline.inputs, study.folds[0]),
        threshold=threshold,
        validation=summary,
        networks=() if pipeline.paper else default_networks(),
        vote=ensemble.vote_,
        sway=ensemble.sway_,
        working_pixel_mm=working_mm,
        **study.common_fields,
    )
    per_1000 = workload(summary.sensitivity[0], summary.specificity[0], options.prevalence)
    study.figures |= {"threshold": threshold, "working_pixel_mm": working_mm, "per_1000": per_1000}
    note = (
        "These numbers come from the held-out predictions, for a prevalence of "
        f"{options.prevalence:.1%}. The threshold of {threshold:.3f} was set for a target "
        f"sensitivity of {options.sensitivity:.0%}."
    )
    columns = ["Referred", "Found", "Referred needlessly", "Missed"]
    row = [f"{count:.1f}" for count in per_1000.values()]
    study.tables.insert(1, Table("Of 1,000 people screened", columns, [row], note))
    if len(cohort.labels) <= MOST_CASES_FOR_PAPER:
        _add_bootstrap(study, pipeline, options, part_of(progress, 0.4, 1))
    return study, model


def _add_bootstrap(study: Study, pipeline: _Pipeline, options: Options, progress: Progress) -> None:
    tables: dict[str, bool | None] = {"The paper's estimator: zones and their vote": None}
    if pipeline.paper:
        tables = {"Table 1: each zone on all features": False, "Table 2: selected features": True}
    for n, (title, select) in enumerate(tables.items()):
        resamples = comparisons.bootstrap(
            ZoneEnsemble(options.method, select=select, random_state=options.seed),
            pipeline.inputs,
            pipeline.copies,
            study.cohort.labels,
            study.cohort.patients,
            study.jobs,
            part_of(progress, n / len(tables), (n + 1) / len(tables)),
        )
        study.tables.append(
            comparisons.bootstrap_table(title, resamples, integrated=select is not False)
        )
    training, out_of_bag = resamples[:, -1, :, 0].mean(axis=0).tolist()
    study.figures["bootstrap_auc"] = {"training": training, "out_of_bag": out_of_bag}


def _describe_readings(study: Study, images: Sequence[ImageReadings]) -> None:
    held_out, numbers = study.held_out[MODEL], [case.row.number for case in study.cohort.cases]
    profusions = {image.row.number: image.final.profusion for image in images if image.final}
    tables = {
        "by_profusion": comparisons.profusion_table(
            [profusions[number] for number in numbers], study
        ),
        "agreement": comparisons.agreement_table(
            images, dict(zip(numbers, held_out.predicted.tolist(), strict=True))
        ),
    }
    for name, table in tables.items():
        if table:
            study.tables.insert(2, table)
            study.figures[name] = table.rows


def _methods(model: PneumoModel, options: Options) -> str:
    if model.method is Method.PAPER:
        lungs = "Otsu's threshold and morphological reconstruction"
        classifier = (
            "An entropy tree (CART) selected each zone's features for a linear SVM with C = "
            "1000. A zone was dropped if its SVM on all features had a held-out AUC under 0.7. "
            "The other zones were weighted by their training AUC."
        )
    else:
        lungs = "a small convolutional network"
        classifier = (
            "Percentiles of blob responses and of grey values were added, and the outputs of a "
            "network that was trained on simulated opacities. Each zone had a linear SVM with a "
            f"squared hinge loss, C chosen from {', '.join(map(str, DEFAULT_CS))}, and a vote "
            "weighted by its held-out AUC above chance. Each training image was also measured in "
            f"{TRAINING_COPIES} randomly processed copies, and the SVMs were penalised for scoring "
            "a copy differently."
        )
    return (
        f"Unless a mask was given, the lungs were segmented by {lungs}. Each lung was divided "
        "into thirds between its apex and the dome of the diaphragm. Images were resampled to "
        f"pixels of {model.working_pixel_mm:g} mm, and their grey values were scaled to the "
        f"{model.normalisation}. The logarithms of the db7 wavelet energies of levels "
        f"{options.finest_level} to 7 were measured in each zone (Zhu et al. 2014). {classifier} "
        "Probabilities were calibrated by Platt's method on inner held-out scores. A reading of "
        "1/0 or more, or a large opacity, was positive."
    )
