import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings
from pydicom.data import get_testdata_file
from threadpoolctl import threadpool_limits

from xraycad import Radiograph, periapical, pneumo, read_radiograph
from xraycad.cli.main import main
from xraycad.output import locked

settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session", autouse=True)
def one_blas_thread():
    """Parallel test processes whose BLAS threads compete for the cores run many times slower."""
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data():
    if "XRAYCAD_DATA" not in os.environ:
        pytest.skip("XRAYCAD_DATA does not name the folder of real images")
    return Path(os.environ["XRAYCAD_DATA"]).resolve()


@pytest.fixture(scope="session")
def jaw():
    return periapical.simulation.sample()


@pytest.fixture(scope="session")
def chest():
    return pneumo.simulation.sample()


@pytest.fixture(scope="session")
def real_chest():
    radiograph = read_radiograph(get_testdata_file("RG1_UNCI.dcm"))
    return Radiograph(radiograph.pixels[::2, ::2].copy())


def copy_of_cohort(simulation, name, tmp_path_factory):
    """Simulating is slow, so the processes of one run share it. Each may change its own copy."""
    shared = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        shared = shared.parent
    with locked(shared / f"{name}-lock"):
        if not (shared / name).exists():
            simulation.write_cohort(shared / name, 18)
    (sheet,) = shutil.copytree(shared / name, tmp_path_factory.mktemp(name) / "own").glob("*.csv")
    return sheet


@pytest.fixture(scope="session")
def jaw_sheet(tmp_path_factory):
    return copy_of_cohort(periapical.simulation, "jaws", tmp_path_factory)


@pytest.fixture(scope="session")
def chest_sheet(tmp_path_factory):
    return copy_of_cohort(pneumo.simulation, "chests", tmp_path_factory)


@pytest.fixture
def run(capsys):
    """The command in this process: returns what it printed, and checks its exit status."""

    def run(*words, status=0):
        try:
            main([str(word) for word in words])
            ended = 0
        except SystemExit as stop:
            ended = stop.code
        out, err = capsys.readouterr()
        assert ended == status, err
        assert err.count("\n") == bool(status)
        return err if status else out

    return run
