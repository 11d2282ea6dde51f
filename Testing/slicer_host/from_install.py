"""Run in a process of its own: both modules from an installed tree, on what Slicer bundles."""

import sys
from pathlib import Path

modules, work = map(Path, sys.argv[1:])
sys.path[:1] = [str(modules), str(Path(__file__).parents[1])]

from slicer_host.application import MODULES, Application  # noqa: E402

BUNDLED = {"numpy", "scipy", "SimpleITK", "pydicom", "PIL", "jpeg_ls", "packaging"}
OURS = {"xraycad", "qt", "SampleData", *MODULES, *(f"{name}Lib" for name in MODULES)}
# pydicom, NumPy and SciPy take these wherever they find them.
sys.modules.update(charset_normalizer=None, pytest=None, requests=None, tqdm=None)
sys.modules.update(threadpoolctl=None)  # which XRayCAD takes if it finds it
at_start = set(sys.modules)


def loaded():
    """Libraries that the extension has brought in."""
    names = {name for name in set(sys.modules) - at_start if "." not in name}
    packages = {name for name in names if hasattr(sys.modules[name], "__path__")}
    return packages - OURS - sys.stdlib_module_names


app = Application(work, [modules / f"{name}.py" for name in MODULES])
assert not loaded(), loaded()
for name in MODULES:
    app.open_module(name)
sys.modules["PeriapicalCAD"].PeriapicalCADTest().runTest()
assert loaded() <= BUNDLED, loaded()
sys.modules["PneumoCAD"].PneumoCADTest().runTest()
assert loaded() <= BUNDLED | {"pywt"}, loaded()
assert Path(sys.modules["xraycad"].__file__).is_relative_to(modules)
assert all(Path(sample["thumbnailFileName"]).is_file() for sample in app.samples.values())
app.reset()
app.process_events()
