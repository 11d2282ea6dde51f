"""The worklist of 20,000 radiographs, in Chromium with no network."""

import datetime
import os
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from xraycad.pneumo.listing import listed, worklist_layout

HOSTILE = "</script><img src=x onerror=\"document.title='hacked'\">"
BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")


def row(n):
    score = n / 20_000
    cells = {"file": f"{n}.dcm", "patient_id": f"W{n:05}", "score": score, "model": "m"}
    cells |= {"study_date": datetime.date(2026, 1 + n % 12, 1), "Site": "AB"[n % 2]}
    cells |= {"status": "ok", "finding": "above threshold" if score >= 0.95 else "below threshold"}
    cells["pictures"] = {"film": "film.jpg", "zones": "film.jpg"}
    if n == 7:
        cells |= {"status": "review", "finding": None, "file": HOSTILE, "reasons": HOSTILE}
    return cells


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    program = os.environ.get("XRAYCAD_BROWSER") or next(
        filter(None, map(shutil.which, BROWSERS)), None
    )
    if not program:
        assert not os.environ.get("CI"), "CI needs a browser"
        pytest.skip("Chromium was not found; set XRAYCAD_BROWSER to its path")
    path = tmp_path_factory.mktemp("worklist") / "worklist.html"
    Image.new("L", (1400, 1400)).save(path.with_name("film.jpg"))
    cases = [listed(n + 1, row(n)) for n in range(20_000)]
    worklist_layout(["Site"], has_model=True).write(path, cases, [HOSTILE], [])
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        yield browser.new_context(offline=True, viewport={"width": 1500, "height": 1000}), path
        browser.close()


@pytest.fixture
def page(opened):
    context, path = opened
    page, problems = context.new_page(), []
    page.on("pageerror", problems.append)
    page.on("request", lambda r: r.url.startswith("file:") or problems.append(r.url))
    page.goto(path.as_uri())
    yield page
    assert (problems, page.title()) == ([], "Worklist")
    page.close()


def column(page, number):
    return page.locator(f"#rows tbody td:nth-child({number})")


def test_referrals_lead_and_the_list_is_filtered_sorted_and_paged(page):
    referrals, place = page.locator("#counts button").first, page.locator("#place")
    expect(referrals).to_have_text("1,000 Referral: above threshold")
    expect(place).to_have_text("Rows 1 to 100 of 20,000")
    referrals.click()
    page.select_option("#filter", label="Site: B")
    page.click("#forward")
    expect(place).to_have_text("Rows 101 to 200 of 500")
    page.select_option("#filter", label="Date: 2026-08")
    for first in ("W19003", "W19999"):
        page.get_by_role("button", name="Patient ID").click()
        expect(column(page, 4).first).to_have_text(first)
    page.fill("#search", "nobody")
    expect(place).to_have_text("No row matches.")


def test_a_case_is_found_and_opened_with_a_large_film(page):
    page.fill("#search", "w1234")
    expect(column(page, 3)).to_have_count(10)
    page.get_by_role("link", name="12345.dcm").click()
    expect(page.locator("#facts h2")).to_have_text("Patient W12345, 2026-10-01")
    expect(page.locator("#facts .lead")).to_have_text("Below threshold")
    expect(page.locator("#films img")).to_have_js_property("naturalHeight", 1400)
    assert page.locator("#films img").bounding_box()["height"] > 850
    page.keyboard.press("n")
    expect(page.locator("#facts h2")).to_contain_text("W12346")
    page.get_by_role("link", name="Back to the list").click()
    expect(page.locator("#place")).to_have_text("Rows 1 to 10 of 10")
    page.goto(page.url + "case-8")
    expect(page.locator("#facts .warning")).to_have_text(HOSTILE)
