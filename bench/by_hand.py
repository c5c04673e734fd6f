"""Compiles a case as one would without the farm. The benchmarks compare with this."""

import subprocess
import tomllib
from dataclasses import dataclass
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"


@dataclass
class Case:
    project: str
    source: Path
    flags: list[str]
    folders: list[str]

    @staticmethod
    def named(name: str) -> "Case":
        """A case of the catalogue, or the absolute path of a folder."""
        [folder] = [Path(name)] if Path(name).is_absolute() else KERNELS.glob(f"*/*/{name}")
        case = tomllib.loads((folder / "case.toml").read_text())
        project = tomllib.loads((KERNELS / "projects.toml").read_text())["projects"][case["project"]]
        includes = [f"-I{path}" for path in [KERNELS / "harness/include", *project["include"]]]
        flags = [*project["flags"], *case.get("flags", []), *includes]
        return Case(case["project"], folder / case["source"], flags, project.get("folders", project["include"]))

    def check_out(self, repo: str, commit: str, into: str) -> None:
        # An older commit may lack some.
        listing = ["git", "-C", repo, "ls-tree", "--name-only", commit, "--", *self.folders]
        for folder in subprocess.check_output(listing, text=True).splitlines():
            tree = subprocess.check_output(["git", "-C", repo, "archive", f"--prefix={folder}/", f"{commit}:{folder}"])
            subprocess.run(["tar", "x", "-C", into], input=tree, check=True)

    def command(self, nvcc: str, arch: str) -> list[str]:
        return [nvcc, "-gencode", f"arch=compute_{arch[3:]},code={arch}", "-lineinfo", *self.flags, str(self.source)]


def borrow(repo: str, clone: str) -> None:
    """Makes a bare clone that has the objects of another bare one, which stays untouched."""
    subprocess.run(["git", "init", "--quiet", "--bare", clone], check=True)
    Path(clone, "objects/info/alternates").write_text(f"{repo}/objects")
    if Path(repo, "shallow").exists():
        Path(clone, "shallow").write_text(Path(repo, "shallow").read_text())
