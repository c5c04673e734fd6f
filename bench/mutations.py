"""Sweeps seeded small mutations of a header library's functions, and rewrites that change nothing."""

import argparse
import random
import re
import tempfile
from dataclasses import dataclass

from sweeping import ANY_FINDING, Change, commit_with, count_found, git, parser_for, scratch_clone, sweep_all

MUTATIONS = {
    r" \+ ": " - ",
    r" - ": " + ",
    r" \* ": " + ",
    r" / ": " * ",
    r" < ": " <= ",
    r" <= ": " < ",
    r" > ": " >= ",
    r" >= ": " > ",
    r" == ": " != ",
    r" != ": " == ",
    r" && ": " || ",
    r" \|\| ": " && ",
    r" \+= ": " -= ",
    r"\+\+(?=\w)": "--",
    r"\btrue\b": "false",
    r"\bfalse\b": "true",
    r"(?<![\w.])0(?![\w.])": "1",
    r"(?<![\w.])1(?![\w.])": "2",
}
REWRITES = {
    r"\breturn ([^{};]+ [-+*/<>=!]=? [^{};]+);": r"return (\1);",
    r"\bif ?\(([^=;{}]+)\)(?= *\{?\s*$)": r"if (static_cast<bool>(\1))",
}
A_HEADER = re.compile(r"\.(h|hpp|cuh|inl|ipp)$")
A_STATEMENT = re.compile(r"\s+(return\b|if ?\(|for ?\(|while ?\(|[\w.>\[\]-]+ [-+*]?= )")
A_COMMENT = re.compile(r"/\*.*?\*/|//[^\n]*", re.DOTALL)


@dataclass
class Edit:
    path: str
    line: int
    text: str


def edits_of(rules: dict[str, str], files: dict[str, str]) -> list[Edit]:
    """Every way to apply one rule to one statement."""
    edits = []
    for path, text in files.items():
        lines = text.split("\n")
        without_comments = A_COMMENT.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
        for number, code in enumerate(without_comments.split("\n")):
            for pattern, replacement in rules.items() if A_STATEMENT.match(code) else []:
                if found := re.search(pattern, code):
                    changed = code[: found.start()] + found.expand(replacement) + lines[number][found.end() :]
                    edits.append(Edit(path, number + 1, changed))
    return edits


def changes(options: argparse.Namespace, scratch: str, rules: dict[str, str], count: int) -> list[Change]:
    base = git(options.repo, "rev-parse", options.rev).strip()
    paths = git(scratch, "ls-tree", "-r", "--name-only", base, *options.folders).splitlines()
    files = {path: git(scratch, "show", f"{base}:{path}") for path in paths if A_HEADER.search(path)}
    all_changes = []
    for edit in random.Random(options.seed).sample(edits_of(rules, files), count):
        lines = files[edit.path].split("\n")
        old, lines[edit.line - 1] = lines[edit.line - 1], edit.text
        blob = git(scratch, "hash-object", "-w", "--stdin", given="\n".join(lines)).strip()
        name = f"{blob:.8} {edit.path}:{edit.line}\n  - {old.strip()}\n  + {edit.text.strip()}"
        all_changes.append(Change(name, scratch, base, commit_with(scratch, base, {edit.path: blob}), ANY_FINDING))
    return all_changes


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--folders", nargs="+", required=True, help="those whose headers are changed")
    parser.add_argument("--rev", default="HEAD")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--mutations", type=int, default=20)
    parser.add_argument("--rewrites", type=int, default=5)
    options, passed_on = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = scratch_clone(options.repo, folder)
        mutations = changes(options, scratch, MUTATIONS, options.mutations)
        rewrites = changes(options, scratch, REWRITES, options.rewrites)
        count_found(sweep_all(mutations, options, passed_on), "mutations")
        count_found(sweep_all(rewrites, options, passed_on), "harmless rewrites")


main()
