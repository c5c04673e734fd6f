import pathlib
import re
import sys
import tempfile

import cutlass
from cutlass import cute


@cute.kernel
def clear(vector: cute.Tensor) -> None:
    vector[0] = 0.0


@cute.jit
def entry(vector: cute.Tensor) -> None:
    clear(vector).launch(grid=(1, 1, 1), block=(1, 1, 1))


vector = cute.runtime.make_fake_compact_tensor(cutlass.Float32, (cute.sym_int64(),))
with tempfile.TemporaryDirectory() as folder:
    cute.compile(entry, vector).export_to_c(folder, "entry", "entry")
    [slot] = set(re.findall(r"(\w+) dynamic_shapes", pathlib.Path(folder, "entry.h").read_text()))
if slot != "int64_t":
    sys.exit(f"FAIL: shape slot is {slot}")
