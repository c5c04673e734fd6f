"""Compares what a probe costs in a sweep, failed batches and all, with compiling it by itself."""

import argparse
import json
import os
import subprocess
import tempfile
from typing import Any

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--project", default="cccl")
parser.add_argument("--repo", required=True)
parser.add_argument("--commit", required=True, help="its change chooses the probes")
parser.add_argument("--alone", required=True, nargs="+", metavar="PROBE", help="some of those probes")
parser.add_argument("--budget", default="2m")
options = parser.parse_args()


def farmctl(*arguments: str) -> Any:
    command = ["farmctl", *arguments, "--project", options.project, "--repo", options.repo]
    with tempfile.TemporaryDirectory() as home:
        # Without a GPU nothing is run.
        environment = {**os.environ, "FARM_HOME": home, "CUDA_VISIBLE_DEVICES": ""}
        command += ["--arch", "sm_90", "--format", "json"]
        done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if not done.stdout:
        raise SystemExit(done.stderr)
    return json.loads(done.stdout)


def main() -> None:
    revisions = ["--base", f"{options.commit}~1", "--head", options.commit]
    swept = farmctl("check", *revisions, "--tag", "sweep", "--budget", options.budget)
    compiled = swept["sweep"]["compiled"]
    in_a_sweep = swept["cost"]["compile_seconds"] / compiled
    cost = farmctl("run", "--rev", options.commit, *(f"--case=probe:{name}" for name in options.alone))["cost"]
    alone = cost["compile_seconds"] / cost["compiles"]
    print(f"In a sweep: {in_a_sweep:.2f} s for each of {compiled} probes.")
    print(f"Alone: {alone:.1f} s, which is {alone / in_a_sweep:.1f} times as much.")


main()
