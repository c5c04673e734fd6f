"""Checks consecutive commits with two builds of farmctl, and compares their CPU time and what they found.

The baseline may stop early. Its CPU time for each compile then stands for the rest, where it would compile whatever
read a changed file.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `farmctl check`.")
parser.add_argument("--repo", required=True)
parser.add_argument("--commits", nargs="+", required=True, help="the oldest first")
parser.add_argument("--baseline", required=True, help="the other farmctl")
parser.add_argument("--samples", type=int, default=10, help="how many of the commits the baseline checks")
options, passed_on = parser.parse_known_args()


@dataclass
class Checked:
    cpu_seconds: float
    cells_built: int
    found: set[str]


def check(program: str, env: dict[str, str], base: str, head: str) -> Checked:
    command = [program, "check", "--repo", options.repo, "--base", base, "--head", head, "--format", "json"]
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen([*command, *passed_on], env=env, stdout=output, stderr=subprocess.DEVNULL)
        usage = os.wait4(child.pid, 0)[2]
        output.seek(0)
        report: Any = json.load(output)
    jobs = json.loads(
        subprocess.check_output([program, "logs", "--format", "json"], env=env, stderr=subprocess.DEVNULL)
    )
    labels = [job["label"] for job in jobs if job["attempts"]]
    cells = {found[1] for label in labels if (found := re.fullmatch(r"build .*?(\S+ sm_\w+) at \w+", label))}
    # Releases differ in which rise in resources they call a finding.
    faults = [it for it in report["findings"] if it["status"] == "new" and it["kind"] != "resources"]
    findings = {f"{it['case']} {it['arch']} {it['title']}" for it in faults}
    slowdowns = {f"{row['case']} {row['name']} is slower" for row in report["timings"] if row["verdict"] == "slower"}
    return Checked(usage.ru_utime + usage.ru_stime, len(cells), findings | slowdowns)


def replay(program: str, commits: list[str]) -> list[Checked]:
    """The first commit only fills the cache."""
    checked = []
    with tempfile.TemporaryDirectory() as home:
        for index, commit in enumerate(commits):
            one = check(program, {**os.environ, "FARM_HOME": home}, f"{commit}~1", commit)
            print(f"{program} {commit:.8}: {one.cpu_seconds:.0f} s, {one.cells_built} cells, {one.found}", flush=True)
            checked += [one] if index else []
    return checked


def main() -> None:
    with ThreadPoolExecutor() as pool:
        sampled = pool.submit(replay, options.baseline, options.commits[: options.samples + 1])
        own = replay("farmctl", options.commits)
    baseline = sampled.result()
    if not any(one.cells_built for one in baseline):
        raise SystemExit("The baseline compiled nothing in its sample. Raise --samples.")
    measured = sum(one.cpu_seconds for one in baseline)
    for_a_cell = measured / sum(one.cells_built for one in baseline)
    whole = measured + for_a_cell * sum(one.cells_built for one in own[len(baseline) :])
    on_the_sample = sum(one.cpu_seconds for one in own[: len(baseline)])
    print(f"on the sample: {on_the_sample:.0f} s against {measured:.0f}, {on_the_sample / measured:.2f}")
    spent = sum(one.cpu_seconds for one in own)
    print(f"on all: {spent:.0f} s against {whole:.0f}, {spent / whole:.2f}")
    print("the same findings:", all(one.found == other.found for one, other in zip(own, baseline, strict=False)))


main()
