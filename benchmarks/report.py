"""Time `sepset report` beside `sepset marginals`, as whole commands.

python benchmarks/report.py [MODEL...]
"""

import json
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

import sepset
from sepset.sweep.sampling import sample_evidence

BNLEARN = Path(__file__).resolve().parents[2] / "shared" / "corpus" / "bnlearn"
USUAL_MODELS = [BNLEARN / name for name in ("asia.bif", "alarm.bif", "munin.bif.gz")]
SEPSET = Path(sysconfig.get_path("scripts"), "sepset")
ROUNDS = 4
TARGET = 10


def seconds_of(*arguments):
    start = time.perf_counter()
    subprocess.run([SEPSET, *arguments], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def compare(model, fraction, folder):
    net, findings, page = sepset.read(model), folder / "findings.json", folder / "page.html"
    findings.write_text(json.dumps(evidence := sample_evidence(net, fraction, 0, (), False)))
    shared = model, "--evidence", findings
    rounds = [
        (seconds_of("marginals", *shared), seconds_of("report", *shared, "-o", page))
        for _ in range(ROUNDS)
    ]
    marginals, report = map(min, zip(*rounds))
    print(
        f"| {model.name.split('.')[0]} | {len(net.names):,} | {len(evidence)} | {marginals:.2f} "
        f"| {report:.2f} | {report / marginals:.1f} | {page.stat().st_size / 1024:,.0f} |"
    )


def main():
    models = list(map(Path, sys.argv[1:])) or USUAL_MODELS
    if missing := [model for model in models if not model.exists()]:
        sys.exit(f"{missing[0]} is absent. Name the models to time.")
    print("| network | variables | findings | marginals s | report s | ratio | page KiB |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for model in models:
            for fraction in (0, 0.1):
                compare(model, fraction, Path(folder))
    print(f"\nEach is the best of {ROUNDS}. The target is a ratio under {TARGET} on munin.")


if __name__ == "__main__":
    main()
