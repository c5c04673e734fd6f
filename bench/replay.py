"""Checks consecutive commits, each against its parent, and compares the cost with building and timing everything."""

import argparse
import json
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from typing import Any

parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `farmctl check`.")
parser.add_argument("--repo", required=True)
parser.add_argument("--last", required=True, help="the newest commit")
parser.add_argument("--count", type=int, default=100)
parser.add_argument("--lanes", type=int, default=1, help="stretches replayed side by side, each from a cold cache")
parser.add_argument("--samples", type=int, default=2, help="commits checked with --no-skip, for the baseline")
options, passed_on = parser.parse_known_args()


def replay(commits: list[str], *more: str) -> list[Any]:
    reports = []
    with tempfile.TemporaryDirectory() as home:
        for commit in commits:
            command = ["farmctl", "check", "--repo", options.repo, "--base", f"{commit}~1", "--head", commit]
            command += ["--format", "json", *passed_on, *more]
            done = subprocess.run(
                command, env={**os.environ, "FARM_HOME": home}, capture_output=True, text=True, check=False
            )
            if not done.stdout:
                raise SystemExit(done.stderr)
            reports.append(json.loads(done.stdout))
    return reports


def main() -> None:
    listing = ["git", "-C", options.repo, "rev-list", "--first-parent", "--reverse", f"-{options.count}", options.last]
    commits = subprocess.check_output(listing, text=True).split()
    size = -(-len(commits) // options.lanes)
    with ThreadPoolExecutor(options.lanes) as pool:
        lanes = pool.map(replay, [commits[start : start + size] for start in range(0, len(commits), size)])
        reports = [report for lane in lanes for report in lane]
    baseline = replay(commits[:: len(commits) // options.samples][: options.samples], "--no-skip")
    for report in reports:
        if report["verdict"] != "clean":
            rows = [f"{row['name']} {row['change']:+.1%}" for row in report["timings"] if row["verdict"] == "slower"]
            titles = [found["title"] for found in report["findings"] if found["status"] == "new"]
            print(
                report["head"]["label"], report["verdict"], rows, titles, [gap["reason"] for gap in report["not_run"]]
            )
    for cost in ("compiles", "gpu_seconds"):
        spent = sum(report["cost"][cost] for report in reports)
        full = sum(report["cost"][cost] for report in baseline) / len(baseline) * len(commits)
        print(f"{cost}: {spent:.0f} against {full:.0f}, {full / max(spent, 1e-9):.1f} times fewer")


main()
