"""Measures `farmctl triage` on a log of 1 GB, beside `wc -l` on the same file. Usage: triage.py FARMCTL"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SAMPLES = Path(__file__).parent.parent / "crates/diagnostics/tests/data/sanitizer"
BUILD_NOISE = b"2026-07-09T10:11:12.1234567Z [812/2400] Building CUDA object cub/test/device_scan.cu.o\n" * 1000


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds, and peak memory in MB."""
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        sys.exit(f"{command} failed")
    return time.monotonic() - started, usage.ru_maxrss / 1000


def main() -> None:
    text, xml = (b"".join(path.read_bytes() for path in sorted(SAMPLES.glob(glob))) for glob in ("*.txt", "*.xml"))
    for name, block in {"sanitizer text": text, "sanitizer XML": xml, "CI log": BUILD_NOISE * 10 + text}.items():
        with tempfile.NamedTemporaryFile() as log:
            while log.tell() < 10**9:
                log.write(block)
            log.flush()
            baseline, _ = measure(["wc", "-l", log.name])
            seconds, memory = measure([sys.argv[1], "triage", log.name])
            print(
                f"{name}: {log.tell() / 1e6 / seconds:.0f} MB/s, {memory:.0f} MB, {seconds / baseline:.0f} times wc -l"
            )


main()
