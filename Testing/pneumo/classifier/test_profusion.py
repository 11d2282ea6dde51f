import numpy as np
from sklearn.linear_model import Ridge
from sklearn.preprocessing import scale

from cohorts import chest_cohort
from xraycad.pneumo.classifier.profusion import ProfusionEstimate
from xraycad.pneumo.classifier.profusion_study import study_profusion
from xraycad.pneumo.readings.ilo import Reading
from xraycad.pneumo.readings.sheet import ImageReadings
from xraycad.study.training.study import Study

GRADES = np.random.default_rng(0).integers(1, 10, 80)


def test_the_estimate_is_a_ridge_regression_within_the_trained_grades():
    inputs = GRADES[:, None] + np.random.default_rng(2).normal(0, 2, (80, 10))
    fitted = ProfusionEstimate.fit(inputs, GRADES)
    ridges = (Ridge(alpha).fit(scale(inputs), GRADES) for alpha in np.geomspace(1, 1e4, 9))
    assert any(np.allclose(r.coef_, fitted.coefficients * inputs.std(axis=0)) for r in ridges)
    assert fitted.predict(np.array([[-99.0], [99.0]]).repeat(10, 1)).tolist() == [1, 9]


def studied(inputs, grades):
    study = Study(chest_cohort(80, 0), None, 0, 1)
    images = []
    for case, grade in zip(study.cohort.cases, grades, strict=True):
        reading = Reading(True, grade)
        readers = {"Ann": reading, "Bo": reading}
        images.append(ImageReadings([case.row], None, readers, [*readers.items()], reading))
    return study_profusion(study, inputs, images), study.figures.get("profusion")


def test_the_models_kappa_stands_beside_the_readers():
    inputs = GRADES[:, None] + np.random.default_rng(2).normal(0, 2, (80, 10))
    estimate, figures = studied(inputs, GRADES.tolist())
    assert 0.8 < estimate.kappa[1] < figures["weighted_kappa"] < estimate.kappa[2] < 1
    assert [row[:3] for row in figures["agreement"][:2]] == [
        ("Reader 1 and reader 2", 80, 1),
        ("Reader 1 and this model", 80, figures["weighted_kappa"]),
    ]


def test_noise_or_a_sheet_without_profusions_gives_no_estimate():
    noise = np.random.default_rng(3).normal(size=(80, 60))
    estimate, figures = studied(noise, GRADES.tolist())
    assert (estimate, figures["usable"]) == (None, False)
    assert studied(noise, [None] * 80) == (None, None)
