"""Runs a case against one folder of packages alone, and lists the files that it imported.

Usage: python -I -S runner.py PACKAGES LIST MODULE [SCRIPT [ARGUMENT...]]. Without a script it imports MODULE.
"""

import atexit
import importlib
import os
import runpy
import site
import sys


def list_imports(path: str) -> None:
    files = {getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values())}
    with open(path, "w", encoding="utf-8") as listing:
        listing.writelines(f"{file}\n" for file in files if isinstance(file, str))


def mark_the_end() -> None:
    sys.stdout.flush()
    print("[The script has failed. Exit hooks follow.]", file=sys.stderr, flush=True)


def main() -> None:
    _, packages, listing, module, *command = sys.argv
    # PYTHONPATH would lose to the wheel's own .pth file.
    site.addsitedir(packages)
    atexit.register(list_imports, os.path.abspath(listing))
    if not command:
        importlib.import_module(module)
        return
    sys.argv = command
    sys.path.append(os.path.dirname(command[0]))
    try:
        runpy.run_path(command[0], run_name="__main__")
    except BaseException as error:
        if not isinstance(error, SystemExit) or error.code:
            # The hook that is registered last runs first.
            atexit.register(mark_the_end)
        raise


main()
