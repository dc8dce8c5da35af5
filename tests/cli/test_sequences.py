"""The commands on a dynamic network, and the plot over time."""

import json
from functools import partial

import pandas
import pytest

import sepset
from sepset.cli import main
from sepset.report import plot_over_time
from tests.queries.temporal.models import chain
from tests.shared import EXAMPLES

PUMP, STEPS = str(EXAMPLES / "pump.xdsl"), str(EXAMPLES / "pump-steps.csv")
FINDINGS = [
    f"-e{name}[{step}]={state}"
    for name in ("vibration", "heat")
    for step, state in pandas.read_csv(STEPS)[name].dropna().items()
]


@pytest.fixture
def ask(capsys):
    def run(*words):
        assert main([*map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_the_commands_agree_with_ordinary_queries_on_the_file(ask, tmp_path):
    whole = ask("marginals", PUMP, *FINDINGS, "--slices", 15)
    bearing = [whole["marginals"][f"bearing[{step}]"]["worn"] for step in range(15)]
    smoothed = ask("smooth", PUMP, STEPS, "--var", "bearing")["steps"]
    assert [row["bearing=worn"] for row in smoothed] == pytest.approx(bearing[:12])
    assert main(["filter", PUMP, STEPS, "-o", str(tmp_path / "out.csv")]) == 0
    assert pandas.read_csv(tmp_path / "out.csv")["bearing=worn"][11] == pytest.approx(bearing[11])
    ahead = ask("predict", PUMP, STEPS, "--ahead", 3)
    assert ahead["marginals"]["bearing"]["worn"] == pytest.approx(bearing[14])
    assert ask("likelihood", PUMP, STEPS)["log10_pe"] == pytest.approx(whole["log10_pe"])
    best, path = ask("mpe", PUMP, *FINDINGS), ask("best-path", PUMP, STEPS)
    assert path["log10"] == pytest.approx(best["log10"])
    assert path["steps"][8]["bearing"] == best["assignment"]["bearing[8]"]


def test_convert_and_fit_keep_the_plate_unless_told(ask, tmp_path):
    for name, flags in (("a.xdsl", []), ("b.xdsl", ["--slices", "2"]), ("c.bif", [])):
        assert main(["convert", PUMP, str(tmp_path / name), *flags]) == 0
    assert [len(sepset.read(tmp_path / n).names) for n in ("a.xdsl", "b.xdsl", "c.bif")] == [
        5,
        9,
        49,
    ]
    assert ask("fit", PUMP, STEPS, "-o", tmp_path / "fit.xdsl")["cases"] == 12
    assert isinstance(sepset.read(tmp_path / "fit.xdsl"), sepset.DynamicNetwork)


@pytest.mark.filterwarnings("ignore:These columns")
@pytest.mark.parametrize("unit", ["d", "-", "(days)"])
def test_a_row_of_units_is_not_taken_for_a_step(unit, tmp_path):
    net, path = sepset.read(PUMP), tmp_path / "steps.csv"
    engine = sepset.Engine(net)
    path.write_text(f"day,heat\n{unit},\n1,hot\n2,hot\n")
    for query in (engine.filter, engine.smooth, engine.likelihood, partial(sepset.fit, net)):
        with pytest.raises(sepset.SepsetError, match=r"line 2.*row of units"):
            query(path)
        with pytest.raises(sepset.SepsetError, match=r"Row 0.*row of units"):
            query(pandas.read_csv(path))


@pytest.mark.parametrize(
    "days", [("0", "1"), ("Mon", "Tue"), ("", "1"), ("2024-01-01", "2024-01-02")]
)
@pytest.mark.filterwarnings("ignore:These columns")
def test_a_first_step_may_have_no_findings(days, tmp_path):
    engine, path = sepset.Engine(sepset.read(PUMP)), tmp_path / "steps.csv"
    path.write_text("day,heat,site\n{},,a\n{},hot,a\n".format(*days))
    expected = engine.probability({"heat[1]": "hot"}).log10_pe
    assert engine.likelihood(path).log10_pe == pytest.approx(expected)


def test_a_command_says_when_the_model_is_not_dynamic(capsys):
    assert main(["filter", str(EXAMPLES / "asia.bif"), STEPS]) == 2
    assert main(["marginals", str(EXAMPLES / "asia.bif"), "--slices", "3"]) == 2
    assert "no slices of time" in (errors := capsys.readouterr().err) and "--slices" in errors


def test_plots(tmp_path):
    assert main(["best-path", PUMP, STEPS, "--plot", str(tmp_path / "path.png")]) == 0
    assert (tmp_path / "path.png").read_bytes().startswith(b"\x89PNG")
    assert main(["report", PUMP, "-e", "heat[3]=hot", "-o", str(tmp_path / "page.html")]) == 0
    assert "<h2>Over time</h2>" in (tmp_path / "page.html").read_text()
    net = chain([0.1] * 10, [[0.1] * 10] * 10, [[0.5, 0.5]] * 10)
    frame = sepset.Engine(net).filter(pandas.DataFrame({"y": [0, 1] * 400}))
    assert "data:image/svg+xml" in plot_over_time(frame)._repr_html_()
    assert "data:image/svg+xml" in net._repr_html_()
