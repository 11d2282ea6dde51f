"""Other programs that judge, store and read our DICOM files. CI installs them on Linux."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

import pydicom
import pytest

_LOOPBACK = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def program(name):
    folders = [str(Path(sys.executable).parent), os.environ["PATH"], "/usr/sbin"]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    assert not (os.environ.get("CI") and sys.platform == "linux"), f"{name} is not installed"
    pytest.skip(f"{name} is not installed")


def run_program(name, *words):
    done = subprocess.run([program(name), *map(str, words)], capture_output=True, errors="replace")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def dciodvfy_errors(path):
    done = subprocess.run([program("dciodvfy"), path], capture_output=True, errors="replace")
    lines = done.stderr.splitlines()
    assert {"Segmentation", "EnhancedSR", "SCImage"} & set(lines), lines  # it knew the object
    return [line for line in lines if "Error" in line]


def report_items(path):
    """Each group of a measurement report, as the values of its items by their names."""
    *_, measurements = pydicom.dcmread(path).ContentSequence
    groups = []
    for group in measurements.ContentSequence:
        groups.append(items := {"Comment": ""})
        for item in group.ContentSequence:
            name = item.ConceptNameCodeSequence[0].CodeMeaning
            if item.ValueType == "NUM":
                items[name] = float(item.MeasuredValueSequence[0].NumericValue)
            elif item.ValueType == "CODE":
                items[name] = item.ConceptCodeSequence[0].CodeMeaning
            elif item.ValueType == "TEXT":
                items[name] = f"{items.get(name, '')} {item.TextValue}".strip()
    return groups


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def orthanc(folder):
    """A new Orthanc that serves only this computer. Gives a function that calls its REST API."""
    port = _free_port()
    settings = {"HttpPort": port, "DicomServerEnabled": False, "RemoteAccessAllowed": False}
    settings["HttpBindAddresses"] = ["127.0.0.1"]
    settings |= {"StorageDirectory": str(folder), "IndexDirectory": str(folder)}
    (folder / "orthanc.json").write_text(json.dumps(settings))

    def call(address, upload=None):
        with _LOOPBACK.open(f"http://127.0.0.1:{port}/{address}", upload, timeout=30) as answer:
            content = answer.read()
            return json.loads(content) if "json" in answer.headers["Content-Type"] else content

    line = [program("Orthanc"), folder / "orthanc.json"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(300):
                with suppress(OSError):
                    call("system")
                    break
                time.sleep(0.1)
            yield call
        finally:
            server.kill()
