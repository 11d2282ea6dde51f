"""Outlining and measuring a periapical lesion, and telling cyst from granuloma (Okada 2015)."""

from xraycad.lazy import lazy_names

__getattr__, __dir__ = lazy_names(
    __name__,
    {
        "segmentation.agreement": ["Agreement", "agree"],
        "batch": ["measure_sheet"],
        "classifier.estimator": ["LDAAdaBoost"],
        "random_walker.graph": ["Prior", "random_walk"],
        "followup.volume_change": ["FollowUp", "follow_up"],
        "lesion": ["Lesion"],
        "classifier.model": ["PeriapicalModel"],
        "phantom": ["jaw_phantom"],
        "report": ["report"],
        "segmentation.seeds": ["CLICK_LABELS", "Seeds"],
        "pipeline": ["measure", "segment_from_seeds", "segment"],
        "simulation": ["simulation"],
        "sheet": ["add_lesion"],
        "training": ["Options", "train"],
    },
)
