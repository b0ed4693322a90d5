"""The report in Chromium."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from plugin_threshold import assess_threshold
from tests.plot.cases import AWKWARD_NAMES, binary, every_kind

pytest.importorskip("matplotlib")
sync_api = pytest.importorskip("playwright.sync_api")

PHONE = {"width": 360, "height": 740}
NOTEBOOK = (
    "<div id='host'><h1>a</h1><h2>b</h2><p class='pt-note'>c<small>d</small><code>e</code></p><footer>f</footer>"
    "<figure><img></figure><table><thead><tr><th>g</th></tr></thead><tbody><tr><td>h</td></tr></tbody></table></div>"
)
STYLES_OUTSIDE = """[...document.querySelectorAll('html, body, #host, #host *')].map(element => {
    const style = getComputedStyle(element);
    return [...style].filter(name => !/height|block-size|origin/.test(name)).map(name => style.getPropertyValue(name));
})"""


@pytest.fixture(scope="module")
def browser():
    with sync_api.sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("chromium-browser") or playwright.chromium.executable_path
        if not Path(path).exists():
            pytest.skip("Chromium is not installed")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport=PHONE)
    yield page
    page.close()


@pytest.fixture(scope="module")
def assessments():
    *arguments, options = every_kind()["named labels"]
    y, logits = binary(150)
    words = np.where(y, "<img src=x>" + "w" * 80, "no")
    return {
        "labels": assess_threshold(*arguments, **options),
        "binary": assess_threshold(words, logits, "90 * tp - 10 * fp", pos_label=words[y][0], baseline_threshold=0),
    }


@pytest.mark.parametrize(("name", "awkward"), [("labels", AWKWARD_NAMES[:4]), ("binary", ["<img src=x>www"])])
def test_page_is_self_contained_and_fits_a_phone(page, tmp_path, assessments, name, awkward):
    path = tmp_path / "report.html"
    path.write_text(assessments[name].to_html(), encoding="utf-8")
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(path.as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert complaints == []
    assert page.locator("script, img:not([alt])").count() == 0
    assert all(text in page.inner_text("body") for text in awkward)
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert not any(page.eval_on_selector_all(".pt-table", "all => all.map(t => t.scrollWidth > t.clientWidth)"))
    # Shrinking a picture's 14-pixel text by no more than this leaves it 11 pixels high.
    scales = page.eval_on_selector_all("img", "all => all.map(image => image.width / image.naturalWidth)")
    assert len(scales) >= 2
    assert all(11 / 14 <= scale <= 1.1 for scale in scales)


def test_styles_stay_inside_the_report_in_a_notebook(page, assessments):
    page.set_content(NOTEBOOK)
    untouched = page.evaluate(STYLES_OUTSIDE)
    page.set_content(NOTEBOOK + assessments["labels"]._repr_html_())
    assert page.evaluate(STYLES_OUTSIDE) == untouched
    assert page.evaluate("getComputedStyle(document.querySelector('.pt-table td')).textAlign") == "right"


def test_on_a_desktop_the_pictures_leave_no_hole(page, assessments):
    page.set_viewport_size({"width": 1200, "height": 800})
    page.set_content(assessments["labels"].to_html())
    whole = page.locator(".pt-figures").bounding_box()
    labels, left, right = (figure.bounding_box() for figure in page.locator("figure").all())
    assert labels["width"] == whole["width"] == pytest.approx(right["x"] + right["width"] - left["x"])
    assert left["y"] == right["y"]
