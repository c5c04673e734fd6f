"""What the benchmarks of sweeps share: one `farmctl check --tag sweep` from a cold cache, and many side by side."""

import argparse
import json
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ANY_FINDING = "."
EARLY_FINDING = re.compile(r"^Found after .*(?:\n  .*)*", re.MULTILINE)


@dataclass
class Change:
    name: str
    repo: str
    base: str
    head: str
    # The sweep is ended at a finding that matches.
    sign: str | None = None


@dataclass
class Swept:
    change: Change
    verdict: str
    findings: list[str]
    gaps: list[str]
    cpu_seconds: float

    def is_found(self) -> bool:
        return any(re.search(self.change.sign or ANY_FINDING, finding, re.DOTALL) for finding in self.findings)

    def show(self, outcome: str) -> None:
        details = "".join(f"\n  {text}".replace("\n", "\n  ") for text in self.findings + self.gaps)
        print(f"{outcome} after {self.cpu_seconds:.0f} CPU-seconds: {self.change.name}{details}", flush=True)


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog="Other arguments go to `farmctl check`.")
    parser.add_argument("--repo", required=True, help="a clone of the library")
    parser.add_argument("--lanes", type=int, default=1, help="sweeps side by side")
    parser.add_argument("--homes", type=Path, help="keeps the FARM_HOME of each sweep there")
    return parser


def git(repo: str, *arguments: str, given: str = "") -> str:
    identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
    command = ["git", "-C", repo, *identity, *arguments]
    output = subprocess.check_output(command, input=given.encode(errors="surrogateescape"))
    return output.decode(errors="surrogateescape")


def scratch_clone(repo: str, folder: str) -> str:
    """New commits go there, and leave the user's clone alone."""
    git(folder, "init", "--quiet", "--bare")
    for name, place in (("objects", "objects/info/alternates"), ("shallow", "shallow")):
        own = Path(git(repo, "rev-parse", "--path-format=absolute", "--git-path", name).strip())
        if own.exists():
            Path(folder, place).write_text(f"{own}\n" if own.is_dir() else own.read_text())
    return folder


def commit_with(repo: str, parent: str, blobs: dict[str, str]) -> str:
    """A commit that differs from its parent in those paths."""
    git(repo, "read-tree", parent)
    git(repo, "update-index", "--index-info", given="".join(f"100644 {blob}\t{path}\n" for path, blob in blobs.items()))
    tree = git(repo, "write-tree", "--missing-ok").strip()
    return git(repo, "commit-tree", tree, "-p", parent, "-m", "Change").strip()


def sweep(change: Change, home: Path, arguments: list[str]) -> Swept:
    command = ["farmctl", "check", "--repo", change.repo, "--base", change.base, "--head", change.head]
    command += ["--tag", "sweep", "--format", "json", *arguments]
    environment = {**os.environ, "FARM_HOME": str(home)}
    progress = ""
    has_found = False
    with tempfile.TemporaryFile() as output:
        child = subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.PIPE, text=True)
        for line in child.stderr or []:
            progress += line
            findings = EARLY_FINDING.findall(progress)
            if change.sign and not has_found and any(re.search(change.sign, it, re.DOTALL) for it in findings):
                has_found = True
                os.kill(child.pid, signal.SIGINT)
        usage = os.wait4(child.pid, 0)[2]
        output.seek(0)
        printed = output.read()
    seconds = usage.ru_utime + usage.ru_stime
    if not printed:
        verdict, gaps = ("regressed", []) if has_found else ("failed", [progress[-500:]])
        return Swept(change, verdict, EARLY_FINDING.findall(progress), gaps, seconds)
    report = json.loads(printed)
    new = [it for it in report["findings"] if it["status"] == "new"]
    findings = [f"{it['case']} {it['file']}: {it['title']}" for it in new]
    findings += [f"{it['name']} is {it['change']:.0%} slower" for it in report["timings"] if it["verdict"] == "slower"]
    gaps = [gap["reason"] for gap in report["not_run"]] if report["verdict"] == "incomplete" else []
    return Swept(change, report["verdict"], EARLY_FINDING.findall(progress) or findings, gaps, seconds)


def sweep_all(changes: Iterable[Change], options: argparse.Namespace, arguments: list[str]) -> Iterator[Swept]:
    def one(change: Change) -> Swept:
        if options.homes:
            return sweep(change, options.homes / change.name.split()[0], arguments)
        with tempfile.TemporaryDirectory() as home:
            return sweep(change, Path(home), arguments)

    with ThreadPoolExecutor(options.lanes) as pool:
        yield from pool.map(one, changes)


def count_found(all_swept: Iterable[Swept], what: str) -> None:
    outcomes = []
    for swept in all_swept:
        outcomes.append(swept.is_found())
        swept.show("found" if outcomes[-1] else f"MISSED ({swept.verdict})")
    print(f"{sum(outcomes)} of {len(outcomes)} {what} found")
