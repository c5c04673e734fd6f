"""Times `farmctl bisect` beside `git bisect run` with the same compile and test, both from cold caches.

The case's source must fail to compile at the bad end, or with --row take longer than midway between the ends.
"""

import argparse
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from by_hand import Case, borrow

CORES = len(os.sched_getaffinity(0))

parser = argparse.ArgumentParser(description=__doc__)
for name in ("repo", "good", "bad", "case", "arch", "nvcc"):
    parser.add_argument(f"--{name}", required=True)
parser.add_argument("--row")
parser.add_argument("--watched", action="store_true", help="also with a cache that has been filled commit by commit")
parser.add_argument("--only", choices=["farmctl", "git"])
parser.add_argument("--step", type=float, help=argparse.SUPPRESS)
options = parser.parse_args()
case = Case.named(options.case)


def measure(commit: str) -> float:
    """The row's time in microseconds, or without a row 1 for a compile error and 0 for none."""
    with tempfile.TemporaryDirectory() as scratch:
        case.check_out(options.repo, commit, scratch)
        command = case.command(options.nvcc, options.arch) + ([] if options.row else ["-c"])
        failed = subprocess.run(command, cwd=scratch, capture_output=True, check=False).returncode
        if not options.row:
            return float(failed != 0)
        Path(scratch, "rows").write_text(options.row)
        row = subprocess.check_output(["./a.out"], cwd=scratch, env={**os.environ, "FARM_ROWS": "rows"})
        return float(statistics.median(json.loads(row)["us"]))


def with_git() -> str:
    midway = (measure(options.good) + measure(options.bad)) / 2
    with tempfile.TemporaryDirectory() as clone:
        git = ["git", "-C", clone]
        borrow(options.repo, clone)
        Path(clone, "HEAD").write_text(f"{options.bad}\n")
        subprocess.run(
            [*git, "bisect", "start", "--first-parent", options.bad, options.good], capture_output=True, check=True
        )
        step = shlex.join([sys.executable, os.path.abspath(__file__), *sys.argv[1:], f"--step={midway}"])
        # Its last step shows the culprit, which fails in a clone that has only the headers.
        subprocess.run([*git, "bisect", "run", "sh", "-c", step], capture_output=True, check=False)
        return subprocess.check_output([*git, "rev-parse", "refs/bisect/bad"], text=True).strip()


def with_farm(home: str) -> str:
    command = ["farmctl", "bisect", "--project", case.project, "--format", "json"]
    command += [f"--{name}={getattr(options, name)}" for name in ("repo", "good", "bad", "case", "arch")]
    report = json.loads(
        subprocess.run(command, env={**os.environ, "FARM_HOME": home}, stdout=subprocess.PIPE, check=True).stdout
    )
    return f"{report['culprit']}, {report['cost']['compiles']} compiles"


def watch(home: str) -> None:
    """Checks each commit, as a farm that watches the branch does. Each core takes a stretch of them."""
    listing = ["git", "-C", options.repo, "rev-list", "--first-parent", "--reverse", f"{options.good}..{options.bad}"]
    command = ["farmctl", "check", "--project", case.project]
    command += [f"--{name}={getattr(options, name)}" for name in ("repo", "case", "arch")]
    commits = subprocess.check_output(listing, text=True).split()

    def check_stretch(number: int) -> None:
        for commit in commits[len(commits) * number // CORES : len(commits) * (number + 1) // CORES]:
            revisions = [f"--base={commit}~1", f"--head={commit}", "--jobs=1"]
            subprocess.run(command + revisions, env={**os.environ, "FARM_HOME": home}, capture_output=True, check=False)

    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(check_stretch, range(CORES)))


def timed(name: str, bisect: Callable[[], str]) -> float:
    started = time.monotonic()
    answer = bisect()
    seconds = time.monotonic() - started
    print(f"{name}: {answer} in {seconds:.1f} s", flush=True)
    return seconds


def main() -> None:
    if options.step is not None:
        sys.exit(
            measure(subprocess.check_output(["git", "rev-parse", "BISECT_HEAD"], text=True).strip()) > options.step
        )
    seconds = {}
    with tempfile.TemporaryDirectory() as cold, tempfile.TemporaryDirectory() as watched:
        if options.only != "git":
            seconds["from a cold cache"] = timed("farmctl", lambda: with_farm(cold))
        if options.watched:
            watch(watched)
            seconds["after watching"] = timed("farmctl after watching", lambda: with_farm(watched))
    if options.only != "farmctl":
        of_git = timed("git bisect", with_git)
        for name, own in seconds.items():
            print(f"{name}: {of_git / own:.2f} times faster on {CORES} cores")


main()
