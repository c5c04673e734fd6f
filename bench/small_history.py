"""Makes a history for bisection.py whose case compiles in about a second, and prints the flags that name it.

Each commit changes a header that the case reads. The error names none of them, so the search has no hint.
"""

import argparse
import random
import subprocess
from pathlib import Path

from by_hand import Case

HEADERS = 20

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path, help="a new one")
parser.add_argument("--commits", type=int, default=256)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()
folder = options.folder.resolve()


def write_case() -> Case:
    includes = "".join(f"#include <cub/part{number}.h>\n" for number in range(HEADERS))
    total = " + ".join(f"size{number}" for number in range(HEADERS))
    body = f'static_assert({total} < 1000, "too large");\n__global__ void use(int* out) {{ *out = {total}; }}\n'
    (folder / "case").mkdir(parents=True)
    (folder / "case/use.cu").write_text(includes + body)
    (folder / "case/case.toml").write_text('project = "cccl"\nsource = "use.cu"\n')
    return Case.named(str(folder / "case"))


def commit(files: dict[str, str]) -> str:
    """In the language of `git fast-import`."""
    start = "commit refs/heads/main\ncommitter Benchmark <benchmark@example.com> 0 +0000\ndata 7\nChange\n"
    return start + "".join(f"M 100644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())


def header(number: int, size: int, version: int) -> dict[str, str]:
    return {f"cub/cub/part{number}.h": f"constexpr int size{number} = {size}, version{number} = {version};\n"}


def main() -> None:
    chance = random.Random(options.seed)
    culprit = chance.randint(1, options.commits)
    sizes = [1] * HEADERS
    first = {f"{name}/empty.h": "" for name in write_case().folders}
    for number in range(HEADERS):
        first |= header(number, 1, 0)
    stream = commit(first)
    for version in range(1, options.commits + 1):
        number = chance.randrange(HEADERS)
        sizes[number] += 1000 if version == culprit else 0
        stream += commit(header(number, sizes[number], version))
    git = ["git", "-C", str(folder / "repo")]
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", folder / "repo"], check=True)
    subprocess.run([*git, "fast-import", "--quiet"], input=stream, text=True, check=True)
    good, bad = subprocess.check_output([*git, "rev-parse", f"main~{options.commits}", "main"], text=True).split()
    print(f"--repo={folder}/repo --case={folder}/case --good={good} --bad={bad}")


main()
