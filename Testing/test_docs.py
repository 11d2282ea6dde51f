"""The docs' examples, run word for word."""

import ast
import html
import re
import shlex
from pathlib import Path

import pytest

from xraycad import Workers, pneumo

CHECKOUT = Path(__file__).parents[1]
PAGES = [*CHECKOUT.glob("*.md"), *sorted(CHECKOUT.glob("Docs/*.md"))]
TRAINING, WORKED_REPORT = CHECKOUT / "Docs/training.md", CHECKOUT / "Docs/training-report.md"
TUTORIALS = [CHECKOUT / "Docs/endodontic-study.md", CHECKOUT / "Docs/surveillance.md"]


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run_examples(page, run):
    lines = [shlex.split(line) for line in "".join(examples(page, "sh")).splitlines()]
    printed = "".join(run(*words[1:]) for words in lines if words[0] == "xraycad")
    assert "Status: ok" in printed
    assert not re.search(r"Status: (review|failed)|[1-9] (review|failed)", printed)
    return printed


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if examples(p, "sh") and p not in (TRAINING, WORKED_REPORT, *TUTORIALS)],
    ids=lambda p: p.name,
)
def test_commands(page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run_examples(page, run)


@pytest.mark.slow
@pytest.mark.parametrize("page", TUTORIALS, ids=lambda p: p.name)
def test_a_tutorial_prints_what_it_quotes_and_writes_what_it_names(
    page, run, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(Workers, "__post_init__", lambda self: vars(self).update(jobs=0))  # quicker
    text, printed = page.read_text(encoding="utf-8"), ""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL):
        if language == "sh":
            printed = "".join(run(*shlex.split(line)[1:]) for line in block.splitlines())
        else:
            assert [line for line in block.splitlines() if line not in printed] == []
    named = re.findall(r"`([\w/-]+\.(?:csv|xlsx|html|json))`", text)
    assert len(named) > 8
    assert [name for name in named if not any(tmp_path.glob(f"**/{name}"))] == []


@pytest.mark.slow
def test_training_writes_the_report_that_the_docs_explain(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The docs use only the lesions, and the tutorial on surveillance trains on chests.
    monkeypatch.setattr(pneumo.simulation, "write_cohort", lambda folder, *_: None)
    assert examples(TRAINING, "sh")[0].startswith(examples(WORKED_REPORT, "sh")[0])
    assert "Diagnosis: cyst (demonstration)" in run_examples(TRAINING, run)
    report = (tmp_path / "lesion-model/report.html").read_text(encoding="utf-8")
    report = " ".join(html.unescape(re.sub("<[^>]*>", " ", report)).split())
    for line in examples(WORKED_REPORT, "text")[0].splitlines():
        assert re.sub(r".* ID \w+\. ", "", line) in report
    rows = re.findall(r"^\|(.*\| \d.*)$", WORKED_REPORT.read_text(encoding="utf-8"), re.MULTILINE)
    assert len(rows) == 10
    for row in rows:
        name, *cells = (cell.strip() for cell in row.split("|"))
        assert " ".join([name, *cells[:3]]).strip() in report
        assert all(cell in report for cell in cells)


def test_every_message_under_troubleshooting_is_one_that_the_product_gives():
    texts = [
        node.value
        for file in [*CHECKOUT.glob("xraycad/**/*.py"), *CHECKOUT.glob("*CAD/*Lib/*.py")]
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    page = (CHECKOUT / "Docs/troubleshooting.md").read_text(encoding="utf-8")
    messages = set(re.findall(r"^\| (.*?) \|", page, re.MULTILINE)) - {"Message"}
    assert len(messages) > 50
    assert [message for message in messages if not any(message in text for text in texts)] == []


@pytest.mark.parametrize("page", ["README.md", "Docs/architecture.md"])
def test_the_folders_that_are_named_exist(page):
    paths = re.findall(r"`((?:xraycad|Testing)/[\w/.]+)`", (CHECKOUT / page).read_text("utf-8"))
    assert len(paths) > 10
    assert [path for path in paths if not (CHECKOUT / path).exists()] == []


def test_python_examples(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("demo")
    names = {}
    for example in examples(CHECKOUT / "Docs/scripting.md", "python"):
        if "slicer" not in example:
            exec(example, names)
    assert (names["change"].finding, names["found"].finding) == ("smaller", "above threshold")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        assert (target := page.parent / file).is_file(), file
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor
