import csv
import json

import pytest
from selenium.webdriver import ActionChains, Keys

import sepset
from sepset.model.families import random_dag
from sepset.report import write_report
from sepset.sweep import run_sweep
from tests.report.browser import chromium, complaints, texts, visit
from tests.report.test_pages import MARKUP
from tests.shared import EXAMPLES

pytestmark = pytest.mark.slow

VARIABLES = """
return [...document.querySelectorAll('.variable')].map(variable => [
  variable.querySelector('h3').textContent,
  [...variable.querySelectorAll('.state')].map(row => [...row.children].map(e => e.textContent))])
"""
CARDS = """
return [...document.querySelectorAll('#network-viewer .box')].map(box => [
  [...box.querySelectorAll('.value')].map(e => e.textContent),
  [...box.querySelectorAll('.bar')].map(
    bar => bar.getBBox().width / bar.previousElementSibling.getBBox().width)])
"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


def find(browser, selector):
    return browser.find_element("css selector", selector)


def images_are_drawn(browser):
    widths = browser.execute_script("return [...document.images].map(image => image.naturalWidth)")
    return widths and all(widths)


def test_the_watch_on_the_console_and_on_requests_works(browser, tmp_path):
    (page := tmp_path / "bad.html").write_text('<img src="absent.png"><script>missing()</script>')
    browser.get(page.as_uri())
    seen = complaints(browser, page)
    assert (tmp_path / "absent.png").as_uri() in seen
    assert any("missing is not defined" in complaint for complaint in seen)


def test_a_report_shows_the_engines_numbers(browser, tmp_path):
    net, evidence = sepset.read(EXAMPLES / "asia.bif"), {"xray": "yes"}
    write_report(net, page := tmp_path / "asia.html", evidence, width=1)
    visit(browser, page)
    engine = sepset.Engine(net, width=1)
    plan, posteriors, priors = engine.plan(evidence), engine.marginals(evidence), engine.marginals()

    shown = browser.execute_script(VARIABLES)
    assert [name for name, _ in shown] == list(net.names)
    for (name, rows), (percents, bars) in zip(shown, browser.execute_script(CARDS), strict=True):
        assert [row[0] for row in rows] == list(posteriors[name])
        expected = list(posteriors[name].values())
        assert [float(row[2]) for row in rows] == pytest.approx(expected, 1e-3)
        assert [float(row[3]) for row in rows] == pytest.approx(list(priors[name].values()), 1e-3)
        assert [float(text[:-1]) / 100 for text in percents] == pytest.approx(expected, abs=6e-4)
        assert bars == pytest.approx(expected, abs=2e-3)
    assert float(find(browser, "#log10-pe").text) == pytest.approx(posteriors.log10_pe, 1e-5)
    assert texts(browser, ".box.observed title") == ["xray"]
    assert texts(browser, "#cutset .chip") == list(plan.cutset) != []
    cliques = {frozenset(title.split(", ")) for title in texts(browser, "#tree-viewer .box title")}
    assert cliques == set(plan.tree)
    subproblems = [int(text) for text in texts(browser, "#widths td:nth-child(3)")]
    forecasts = [row for row in engine.trade_off(evidence) if row.bound == "width"]
    assert subproblems == [row.subproblems for row in forecasts] != []
    assert images_are_drawn(browser)


def test_search_and_zoom_bring_one_of_a_thousand_variables_into_view(browser, tmp_path):
    net = random_dag(variables=1000, window=5, states=3)
    write_report(net, page := tmp_path / "large.html", {"x500": "0"})
    visit(browser, page)
    picture = find(browser, "#network-viewer svg")
    assert not find(browser, "#network-viewer .name").is_displayed()

    find(browser, "#network-viewer input").send_keys("X77")
    assert find(browser, "#network-viewer output").text.startswith("1 of 11")
    assert find(browser, ".chosen .name").text == "x77"
    assert len(texts(browser, ".line.near")) >= 2
    find(browser, "#network-viewer input").send_keys(Keys.ENTER)
    assert find(browser, ".chosen .name").text == "x770"
    box, frame = find(browser, ".chosen .frame"), picture.rect
    assert frame["x"] < box.rect["x"] < frame["x"] + frame["width"] - box.rect["width"]
    assert frame["y"] < box.rect["y"] < frame["y"] + frame["height"] - box.rect["height"]

    before = box.rect
    ActionChains(browser).drag_and_drop_by_offset(box, 60, 0).perform()
    assert box.rect["x"] == pytest.approx(before["x"] + 60, abs=2)
    find(browser, "#network-viewer .zoom-in").click()
    assert box.rect["width"] == pytest.approx(1.5 * before["width"], 0.05)
    find(browser, ".chip.observed").click()
    assert find(browser, ".chosen .name").text == "x500"
    find(browser, "#filter").send_keys("x999")
    assert texts(browser, ".variable:not([hidden]) h3") == ["x999"]
    assert complaints(browser, page) == []


def test_markup_in_a_name_stays_text(browser, tmp_path):
    net = sepset.BayesianNetwork(
        {MARKUP: [MARKUP, "{{ 7 * 7 }}"], "b": 2},
        {MARKUP: ([], [0.3, 0.7]), "b": ([MARKUP], [[0.9, 0.1], [0.2, 0.8]])},
        name=MARKUP,
    )
    write_report(net, page := tmp_path / "markup.html", {MARKUP: {MARKUP: 2, "{{ 7 * 7 }}": 1}})
    visit(browser, page)
    assert browser.title == f"{MARKUP} · sepset"
    assert texts(browser, "#network-viewer .box title") == [MARKUP, "b"]
    assert texts(browser, ".state span")[:2] == [MARKUP, "{{ 7 * 7 }}"]
    assert texts(browser, "[onerror]") == []


def test_a_sweeps_page_shows_its_table(browser, tmp_path):
    name = "=<img src=x onerror=alert(1)>$^$"
    sepset.write(net := sepset.read(EXAMPLES / "asia.bif"), tmp_path / f"{name}.bif")
    vary = {"method": ["auto", "be", "ibp"]}
    config = {"models": "*.bif", "evidence": {"findings": {"xray": "yes"}}, "vary": vary}
    (tmp_path / "sweep.yaml").write_text(json.dumps(config))
    run_sweep(tmp_path / "sweep.yaml", tmp_path / "out")
    visit(browser, tmp_path / "out" / "report.html")

    header = texts(browser, "#rows th")

    def column(title):
        return texts(browser, f"#rows td:nth-child({header.index(title) + 1})")

    with open(tmp_path / "out" / "results.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    assert column("model") == [name] * 3
    assert [row["model"] for row in rows] == ["'" + name] * 3
    expected = sepset.Engine(net).probability({"xray": "yes"}).log10_pe
    assert list(map(float, column("log10_pe")[:2])) == pytest.approx([expected] * 2, 1e-5)
    assert float(column("max_error")[2]) == pytest.approx(float(rows[2]["max_error"]), 1e-5)
    assert "Error by method" in " ".join(texts(browser, "h3"))
    assert texts(browser, "[onerror]") == []
    assert images_are_drawn(browser)
