import shutil
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from packaging.requirements import Requirement

from slicer_host.application import CHECKOUT, MODULES
from Tools import package_extension
from xraycad.errors import XRayCADError
from xraycad.scene import packages


def shipped(folder):
    files = (file for file in folder.rglob("*") if file.is_file())
    left_out = (".pyc", ".txt", ".typed")
    return {file.relative_to(folder) for file in files if file.suffix not in left_out}


def test_the_archive_holds_every_file_and_both_self_tests_pass_from_it(tmp_path):
    with tarfile.open(package_extension.package(tmp_path)) as archive:
        archive.extractall(tmp_path / "out", filter="data")
    (top,) = (tmp_path / "out").iterdir()
    assert "\ncategory Quantification\n" in (top / "share/Slicer-5.12/XRayCAD.s4ext").read_text()
    modules = top / "lib/Slicer-5.12/qt-scripted-modules"
    expected = {"xraycad" / file for file in shipped(CHECKOUT / "xraycad")}
    assert shipped(modules) == expected.union(*(shipped(CHECKOUT / name) for name in MODULES))
    script = CHECKOUT / "Testing/slicer_host/from_install.py"
    done = subprocess.run(
        [sys.executable, script, modules, tmp_path], capture_output=True, text=True
    )
    assert (done.returncode, done.stdout.count("Test passed")) == (0, 2), done.stderr


def test_the_self_tests_are_registered_with_ctest(tmp_path):
    package_extension.install(tmp_path / "build", tmp_path / "tree")
    for name in MODULES:
        assert f"py_{name}" in (tmp_path / "build" / name / "CTestTestfile.cmake").read_text()


def test_the_wheel_runs_the_demo_outside_the_checkout(tmp_path):
    shutil.copytree(CHECKOUT / "xraycad", tmp_path / "source/xraycad")
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, tmp_path / "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", tmp_path, "source"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    assert shipped(site / "xraycad") == shipped(CHECKOUT / "xraycad")
    demo = subprocess.check_output([sys.executable, "-m", "xraycad", "demo"], cwd=site, text=True)
    assert demo.count("from a demonstration model") == 2


def test_slicer_is_asked_for_just_what_it_does_not_bundle():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    bundled = (CHECKOUT / "Tools/slicer-versions.txt").read_text()
    rest = {
        text for text in project["dependencies"] if f"{Requirement(text).name}==" not in bundled
    }
    assert set(packages.EVERYTHING) - set(packages.DICOM_EXPORT) == rest


def test_an_install_holds_bundled_packages_and_a_refusal_is_a_message(monkeypatch):
    asked = []

    def refuse(missing, constraints, **_options):
        asked.append((missing, constraints.read_text()))
        raise RuntimeError("declined")

    monkeypatch.setitem(sys.modules, "slicer.packaging", SimpleNamespace(pip_ensure=refuse))
    packages.ensure(packages.EVERYTHING)
    with pytest.raises(XRayCADError, match=r"absent>=1, but .*: declined"):
        packages.ensure(("absent>=1", *packages.WAVELETS))
    ((missing, pins),) = asked
    assert (missing, "\nnumpy==" in pins) == (["absent>=1"], True)


@pytest.mark.parametrize(
    "path",
    [*CHECKOUT.glob("*/Resources/UI/*.ui"), *CHECKOUT.glob("xraycad/**/*.ui")],
    ids=lambda path: path.name,
)
def test_every_control_has_a_tooltip(path):
    passive = ("QWidget", "QLabel", "QFrame", "QProgressBar", "QScrollArea", "ctkCollapsibleButton")
    controls = [w for w in ElementTree.parse(path).iter("widget") if w.get("class") not in passive]
    assert controls
    assert [w.get("name") for w in controls if w.find("property[@name='toolTip']") is None] == []
