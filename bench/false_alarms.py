"""Sweeps consecutive commits that touch a library's headers, each from a cold cache, and lists findings and gaps."""

from collections import Counter

from sweeping import Change, git, parser_for, sweep_all


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--folders", nargs="+", required=True, help="those of the headers")
    parser.add_argument("--last", default="HEAD", help="the newest commit")
    parser.add_argument("--count", type=int, default=30)
    options, passed_on = parser.parse_known_args()
    listing = ["log", "--first-parent", "--format=%H %s", f"-{options.count}", options.last, "--", *options.folders]
    changes = []
    for line in git(options.repo, *listing).splitlines():
        commit, subject = line.split(" ", 1)
        changes.append(Change(f"{commit:.8} {subject}", options.repo, f"{commit}~1", commit))
    verdicts: Counter[str] = Counter()
    for swept in sweep_all(changes, options, passed_on):
        swept.show(swept.verdict)
        verdicts[swept.verdict] += 1
    print(dict(verdicts))


main()
