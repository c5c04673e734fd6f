"""Sweeps each commit of merged-faults.toml against its parent, from a cold cache, and says which faults are found."""

import argparse
import json
import os
import re
import subprocess
import tempfile
import tomllib
from pathlib import Path
from typing import Any

parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `farmctl check`.")
parser.add_argument("--repo", required=True, help="a clone of NVIDIA/cccl")
parser.add_argument("--only", nargs="+", metavar="CULPRIT")
parser.add_argument("--without-gpu", action="store_true", help="leave out the faults that need one")
options, passed_on = parser.parse_known_args()


def sweep(culprit: str) -> Any:
    command = ["farmctl", "check", "--project", "cccl", "--repo", options.repo, "--tag", "sweep", "--format", "json"]
    command += ["--base", f"{culprit}~1", "--head", culprit, *passed_on]
    with tempfile.TemporaryDirectory() as home:
        environment = {**os.environ, "FARM_HOME": home}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def new_findings(report: Any) -> dict[str, str]:
    """The id of each entry's cause, by the entry's description."""
    ids = {}
    for found in report["findings"]:
        if found["status"] == "new":
            ids[f"{found['case']} {found['arch']} {found['file']} {found['title']}"] = found["id"]
    for row in report["timings"]:
        if row["verdict"] == "slower":
            ids[f"{row['name']} {row['change']:.0%} slower"] = row["id"]
    return ids


def main() -> None:
    faults = tomllib.loads(Path(__file__).with_name("merged-faults.toml").read_text())["fault"]
    faults = [fault for fault in faults if not options.only or fault["culprit"] in options.only]
    faults = [fault for fault in faults if not (options.without_gpu and fault["needs_gpu"])]
    found = 0
    for fault in faults:
        report = sweep(fault["culprit"])
        findings = new_findings(report)
        own = [finding for finding in findings if re.search(fault["sign"], finding)]
        found += bool(own)
        spent = report["cost"]["compile_seconds"]
        print(f"{fault['culprit']} {'found' if own else 'MISSED'}, {spent:.0f} s in compilers: {fault['what']}")
        shown = set()
        for finding in own + list(findings):
            if findings[finding] not in shown:
                shown.add(findings[finding])
                print(f"  {'' if finding in own else 'other: '}{finding}", flush=True)
    print(f"{found} of {len(faults)} found")


main()
