"""The UAI instances with default options: `python benchmarks/large.py [NAME...]`.

Each runs in a process of its own, from the file to all marginals, and is checked against the
published solution. The run's time stands beside its forecast. An instance with no published
marginals gets a time limit of a minute, and is asked for P(e) alone if its marginals are refused.
"""

import json
import re
from pathlib import Path

import harness
import numpy as np
from harness import report, timed

SECONDS = 60


def published(path):
    """log10 Z, half of its last digit, and the marginals by variable if there are any."""
    stem = str(path).removesuffix(".gz")
    if not Path(stem + ".PR").exists():
        known = json.loads((harness.CORPUS / f"answers/{Path(stem).stem}.1.json").read_text())
        return known["log10_pe"], known["tolerance"], known["marginals"]
    log10 = float(Path(stem + ".PR").read_text().split()[1])
    marginals = {}
    if Path(stem + ".MAR").exists():
        words = iter(Path(stem + ".MAR").read_text().split()[2:])
        for variable, count in enumerate(words):
            marginals[str(variable)] = [float(next(words)) for _ in range(int(count))]
    return log10, 10.0 ** (np.floor(np.log10(max(abs(log10), 1))) - 5), marginals


def child(path):
    import sepset

    def solve(query):
        net = sepset.read(path)
        evidence = sepset.read_evidence(path.removesuffix(".gz") + ".evid", net)
        try:
            return query(sepset.Engine(net, time_limit=None if marginals else SECONDS), evidence)
        except sepset.Refused as refusal:
            return str(refusal)

    log10, tolerance, marginals = published(path)
    seconds, beliefs = timed(lambda: solve(sepset.Engine.marginals))
    if isinstance(beliefs, str):
        refusal = re.search(r"forecast (to take|is) (.*?)(, which|\. )", beliefs)[2]
        total = solve(sepset.Engine.probability)
        alone = "refused" if isinstance(total, str) else f"{total.log10_pe:.2g} against {log10}"
        return report(seconds=seconds, refusal=f"refused: {refusal}; log10 P(e) alone: {alone}")
    errors = [np.abs(np.asarray(beliefs[name]) - known).max() for name, known in marginals.items()]
    return report(
        seconds=seconds,
        error=f"log10 Z {beliefs.log10_pe:.7g} against {log10}",
        agrees=bool(abs(beliefs.log10_pe - log10) <= tolerance and max(errors, default=0) < 1e-5),
        resident=harness.peak_resident_bytes(),
        **(beliefs.plan.figures() | beliefs.run._asdict()),
    )


def parent(*names):
    harness.header("instance", "agrees", "s", "planning", "run", "forecast", "MiB", "width")
    solved, misses = [], {}
    for path in harness.models("uai", names):
        name, found = (
            harness.model_name(path),
            harness.in_child(__file__, path, seconds=2 * SECONDS),
        )
        if "agrees" not in found:
            cause = found.get("refusal", f"no answer in {2 * SECONDS} s")
            harness.row(name, cause, found.get("seconds", ""), *[""] * 5)
            continue
        run, forecast = found["run_seconds"], found["predicted_seconds"]
        harness.row(
            name,
            found["agrees"] or found["error"],
            found["seconds"],
            found["plan_seconds"],
            run,
            forecast,
            found["resident"] >> 20,
            found["width"],
        )
        solved += [found] if found["agrees"] else []
        if run > 1:
            misses[name] = max(run / forecast, forecast / run)
    print(f"\n{len(solved)} agree. The slowest took {max(f['seconds'] for f in solved):.3g} s,")
    print(f"and the largest {max(f['resident'] for f in solved) >> 20} MiB.")
    worst = max(misses.values(), default=1)
    print(f"Forecasts of the {len(misses)} runs over 1 s were within a factor of {worst:.2g}.")


if __name__ == "__main__":
    harness.main(parent, child)
