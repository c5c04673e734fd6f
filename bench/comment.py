"""Compares the CPU time of checking a new comment in a header, with its base cached, to that of one compile by nvcc."""

import argparse
import os
import subprocess
import tempfile

from by_hand import Case, borrow

parser = argparse.ArgumentParser(description=__doc__)
for name in ("repo", "base", "header", "case", "arch", "nvcc"):
    parser.add_argument(f"--{name}", required=True)
options = parser.parse_args()
case = Case.named(options.case)


def cpu_seconds(command: list[str], folder: str) -> float:
    before = os.times()
    subprocess.run(command, cwd=folder, env={**os.environ, "FARM_HOME": folder}, capture_output=True, check=True)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def commit_comment(clone: str, comment: str) -> str:
    """At the top, so that every line of the header moves."""

    def git(*arguments: str, text: str = "") -> str:
        identity = ["-c", "user.name=Benchmark", "-c", "user.email=benchmark@example.com"]
        return subprocess.check_output(["git", "-C", clone, *identity, *arguments], input=text, text=True).strip()

    content = git("show", f"{options.base}:{options.header}")
    blob = git("hash-object", "-w", "--stdin", text=f"// {comment}\n{content}\n")
    git("read-tree", options.base)
    git("update-index", "--cacheinfo", f"100644,{blob},{options.header}")
    return git("commit-tree", git("write-tree", "--missing-ok"), "-p", options.base, text=comment)


def main() -> None:
    with tempfile.TemporaryDirectory() as clone, tempfile.TemporaryDirectory() as home:
        borrow(options.repo, clone)
        check = ["farmctl", "check", f"--project={case.project}", f"--repo={clone}"]
        check += [f"--{name}={getattr(options, name)}" for name in ("base", "case", "arch")]
        cpu_seconds([*check, f"--head={commit_comment(clone, 'This one fills the cache.')}"], home)
        of_the_check = cpu_seconds([*check, f"--head={commit_comment(clone, 'This one is measured.')}"], home)
        subprocess.run(["farmctl", "show"], env={**os.environ, "FARM_HOME": home}, check=True)
        case.check_out(options.repo, options.base, home)
        of_nvcc = cpu_seconds([*case.command(options.nvcc, options.arch), "-c"], home)
    print(f"{of_the_check:.1f} CPU seconds against {of_nvcc:.1f}, {of_the_check / of_nvcc:.2f}")


main()
