"""Installing what Slicer does not bundle, on first use and after asking."""

from importlib import invalidate_caches, metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import slicer

from xraycad.errors import XRayCADError

_THREADS = "threadpoolctl>=3.5"  # optional, so it comes with the first thing that is installed
WAVELETS = ("PyWavelets>=1.8", _THREADS)
REPORTS = ("jinja2>=3.1", _THREADS)
CSV = ("charset-normalizer>=3.3",)
DICOM_EXPORT = ("highdicom>=0.27,<0.30",)  # which the official Slicer has already
EVERYTHING = (
    *dict.fromkeys(WAVELETS + REPORTS),
    *CSV,
    *DICOM_EXPORT,
    "click>=8.2",
    "joblib>=1.4",
    "matplotlib>=3.9",
    "python-calamine>=0.12",
    "scikit-learn>=1.6",
    "tqdm>=4.66",
    "xlsxwriter>=3.2",
)


def ensure(requirements: tuple[str, ...], *, in_testing: bool = False) -> None:
    """Install missing packages. All others are pinned, so Slicer's own do not change."""
    if not (missing := _missing(requirements)):
        return
    from packaging.utils import canonicalize_name
    from slicer.packaging import pip_ensure

    wanted = {canonicalize_name(requirement.split(">=")[0]) for requirement in missing}
    names = {canonicalize_name(found.name) for found in metadata.distributions() if found.name}
    pins = [f"{name}=={metadata.version(name)}" for name in sorted(names - wanted)]
    with TemporaryDirectory() as folder:
        (constraints := Path(folder, "constraints.txt")).write_text("\n".join(pins))
        # In Slicer's testing mode, the question would be answered with no.
        asks = not (in_testing and slicer.app.testingEnabled())
        options = {"skip_in_testing": not in_testing, "prompt_install": asks}
        try:
            pip_ensure(missing, constraints, requester="XRayCAD", **options)
        except Exception as error:
            raise XRayCADError(
                f"This needs {', '.join(missing)}, but the installation failed: {error}."
            ) from error
    invalidate_caches()
    if missing := _missing(requirements):
        raise XRayCADError(f"This needs {', '.join(missing)}, which was not installed.")


def _missing(requirements: tuple[str, ...]) -> list[str]:
    from packaging.requirements import Requirement

    def is_met(requirement: Requirement) -> bool:
        try:
            return metadata.version(requirement.name) in requirement.specifier
        except metadata.PackageNotFoundError:
            return False

    return [text for text in requirements if not is_met(Requirement(text))]
