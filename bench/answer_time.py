"""Times default checks of consecutive commits that touch a library's headers, with the main branch cached.

The commit before the oldest is checked first, with the cases alone. Each check leaves its head cached for the next.
"""

import argparse
import json
import math
import re
import statistics
import subprocess
import time

from sweeping import git

FIRST_FINDING = re.compile(r"^Found after .*", re.MULTILINE)


def check(commit: str, options: argparse.Namespace, arguments: list[str]) -> float:
    """Gives the seconds to the final report, which are infinite for a check that was stopped."""
    command = ["timeout", "--signal=INT", str(options.stop_after), "farmctl", "check", "--format", "json"]
    command += ["--repo", options.repo, "--base", f"{commit}~1", "--head", commit, *arguments]
    started = time.monotonic()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - started
    verdict = json.loads(done.stdout)["verdict"] if done.stdout else "no report"
    print(f"{commit:.8}: {verdict} after {seconds:.0f} s", *FIRST_FINDING.findall(done.stderr), sep="\n  ", flush=True)
    return seconds if done.stdout and seconds < options.stop_after else math.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to `farmctl check`.")
    parser.add_argument("--repo", required=True, help="a clone of the library")
    parser.add_argument("--folders", nargs="+", required=True, help="those of the headers")
    parser.add_argument("--last", default="HEAD", help="the newest commit")
    parser.add_argument("--count", type=int, default=10)
    parser.add_argument("--stop-after", type=int, default=900, metavar="SECONDS", help="for each check")
    options, passed_on = parser.parse_known_args()
    listing = ["rev-list", "--first-parent", f"-{options.count + 1}", options.last, "--", *options.folders]
    before, *commits = git(options.repo, *listing).split()[::-1]
    caching = ["farmctl", "check", "--repo", options.repo, "--base", f"{before}~1", "--head", before]
    subprocess.run([*caching, "--case", "*", "--gpu-budget", "0", *passed_on], capture_output=True, check=False)
    print(f"The median is {statistics.median(check(commit, options, passed_on) for commit in commits):.0f} s")


main()
