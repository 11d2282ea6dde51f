"""Screening chest radiographs for pneumoconiosis, zone by zone (Zhu et al. 2014)."""

from xraycad.lazy import lazy_names

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "batch": ["screen_files", "worklist"],
        "classifier.estimator": ["ZoneEnsemble"],
        "classifier.model": ["PneumoModel"],
        "simulated_opacities": ["add_opacities"],
        "phantom": ["chest_phantom"],
        "readings.ilo": ["PROFUSIONS"],
        "report": ["report"],
        "pipeline": ["Screening", "screen"],
        "simulation": ["simulation"],
        "readings.gbz": ["Grades", "LARGE_OPACITIES"],
        "training": ["Options", "train"],
        "lungs.zones": ["ZONES", "lungs_of"],
    },
)
