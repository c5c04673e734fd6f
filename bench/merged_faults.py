"""Sweeps each commit of merged-faults.toml against its parent, from a cold cache, and says which faults are found."""

import tomllib
from pathlib import Path

from sweeping import Change, count_found, parser_for, sweep_all


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--only", nargs="+", metavar="CULPRIT")
    parser.add_argument("--without-gpu", action="store_true", help="leave out the faults that need one")
    options, passed_on = parser.parse_known_args()
    changes = []
    for fault in tomllib.loads(Path(__file__).with_name("merged-faults.toml").read_text())["fault"]:
        culprit = fault["culprit"]
        if (not options.only or culprit in options.only) and not (options.without_gpu and fault["needs_gpu"]):
            changes.append(Change(f"{culprit} {fault['what']}", options.repo, f"{culprit}~1", culprit, fault["sign"]))
    count_found(sweep_all(changes, options, ["--project", "cccl", *passed_on]), "faults")


main()
