import os
import subprocess
import sys

import pytest

from Tools import run


@pytest.mark.skipif(os.name == "nt", reason="Windows environments hold no links")
@pytest.mark.parametrize("script", ["exit 134", "echo '(3, 11)'"])
def test_a_broken_or_outdated_environment_is_made_again(tmp_path, monkeypatch, script):
    (scripts := tmp_path / ".venv/bin").mkdir(parents=True)
    (scripts / "python").write_text(f"#!/bin/sh\n{script}\n")
    (scripts / "python").chmod(0o755)
    monkeypatch.setitem(run.JOBS, "demo", (scripts.parent, "", []))
    monkeypatch.setattr(run, "_run", lambda *words: None)
    run.main("demo")
    # uv's and mise's Pythons find their libraries only through a link, not from a copy.
    assert (scripts / "python").is_symlink()
    assert sys.version in subprocess.check_output([scripts / "python", "-VV"], text=True)
    (kept := scripts / "kept").touch()
    run.main("demo")
    assert kept.exists()


def test_slicers_tests_are_never_left_out_silently_or_in_ci(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(run.JOBS, "test-engine", (tmp_path, "", []))
    monkeypatch.setattr(run, "_printed", lambda *_: "")
    monkeypatch.setattr(run, "_run", lambda *_: None)
    monkeypatch.delenv("CI", raising=False)
    run.main("test")
    assert "Slicer modules did not run" in capsys.readouterr().out
    monkeypatch.setenv("CI", "true")
    with pytest.raises(SystemExit, match=r"needs Python 3\.12"):
        run.main("test")
