"""Training the estimate of profusion, and comparing it with the readers on held-out images."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from xraycad.imaging.grid import Floats
from xraycad.pneumo.classifier.profusion import ProfusionEstimate
from xraycad.pneumo.readings.agreement import KAPPA_COLUMNS, kappa_rows, readers_values
from xraycad.pneumo.readings.sheet import ImageReadings
from xraycad.study.io.pages import Table
from xraycad.study.stats import agreement
from xraycad.study.training.cross_validation import MODEL
from xraycad.study.training.study import Study

_LEAST_PATIENTS, _LEAST_GRADES = 16, 3
_LEAST_KAPPA = 0.2  # for the lower end of its interval


def study_profusion(
    study: Study, inputs: Floats, images: Sequence[ImageReadings]
) -> ProfusionEstimate | None:
    """Add the held-out agreement to the report. Return the estimate if that is good enough."""
    final = {image.row.number: image.final.profusion for image in images if image.final}
    graded = np.array([final[case.row.number] is not None for case in study.cohort.cases])
    numbers = [case.row.number for case in compress(study.cohort.cases, graded)]
    grades = np.array([final[number] for number in numbers], np.intp)
    inputs, folds, patients = inputs[graded], study.folds[0, graded], study.cohort.patients[graded]
    if np.unique(patients).size < _LEAST_PATIENTS or np.unique(grades).size < _LEAST_GRADES:
        return None
    held_out = np.empty_like(grades)
    for held in folds == np.unique(folds)[:, None]:
        held_out[held] = ProfusionEstimate.fit(inputs[~held], grades[~held]).predict(inputs[held])
    kappa, low, high = agreement.kappa(grades, held_out, patients, weighted=True) or (0, 0, 0)
    readers = readers_values(images, lambda reading: reading.profusion)
    estimates = dict(zip(numbers, held_out.tolist(), strict=True))
    rows = kappa_rows({**readers, MODEL: estimates}, images, weighted=True)
    is_usable = low > _LEAST_KAPPA
    note = (
        "This is kappa with quadratic weights over the twelve ILO subcategories. The model's "
        f"estimates are held out. Against the final readings, its kappa is {kappa:.2f} (95% CI "
        f"{low:.2f} to {high:.2f}). All acquisition groups are pooled in this table. "
    )
    if is_usable:
        note += "The model gives this estimate with each finding. It is not a reader's grade."
    else:
        note += f"The model gives no estimate, because the interval is not above {_LEAST_KAPPA}."
    study.tables.insert(2, Table("Estimated profusion", KAPPA_COLUMNS, rows, note))
    study.figures["profusion"] = {
        "weighted_kappa": kappa,
        "weighted_kappa_interval": [low, high],
        "cases": len(grades),
        "usable": is_usable,
        "agreement": rows,
    }
    if not is_usable:
        return None
    return replace(ProfusionEstimate.fit(inputs, grades), kappa=(kappa, low, high))
