import os

import pytest

from Tools import run


@pytest.mark.skipif(os.name == "nt", reason="Windows environments hold no links")
def test_a_broken_environment_is_made_again_with_a_linked_python(tmp_path, monkeypatch):
    (scripts := tmp_path / ".venv/bin").mkdir(parents=True)
    (scripts / "python").write_text("#!/bin/sh\nexit 134\n")
    (scripts / "python").chmod(0o755)
    monkeypatch.setattr(run, "SCRIPTS", scripts)
    monkeypatch.setattr(run, "_run", lambda *words: None)
    run.main("demo")
    assert (scripts / "python").is_symlink()
    (kept := scripts / "kept").touch()
    run.main("demo")
    assert kept.exists()
