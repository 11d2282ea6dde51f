import os
from pathlib import Path

import pytest
from hypothesis import settings
from pydicom.data import get_testdata_file
from threadpoolctl import threadpool_limits

from xraycad import Radiograph, periapical, pneumo, read_radiograph
from xraycad.cli.main import main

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


@pytest.fixture(scope="session")
def jaw_sheet(tmp_path_factory):
    return periapical.simulation.write_cohort(tmp_path_factory.mktemp("jaws"), 18)


@pytest.fixture(scope="session")
def chest_sheet(tmp_path_factory):
    return pneumo.simulation.write_cohort(tmp_path_factory.mktemp("chests"), 18)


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
