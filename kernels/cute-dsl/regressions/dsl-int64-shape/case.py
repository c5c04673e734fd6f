import sys

import cutlass
from cutlass import cute

seen: list[type] = []


@cute.jit
def read_back(rows: cutlass.Int64) -> None:
    seen.append(type(cute.make_layout((rows, 3)).shape[0]))


cute.compile(read_back, cutlass.Int64((1 << 32) + 9))
if getattr(seen[0], "width", None) != 64:
    sys.exit(f"FAIL: Int64 extent came back as {seen[0].__name__}")
