import cutlass
from cutlass import cute


@cute.jit
def tiles_needed(rows: cutlass.Int64, rows_per_tile: cutlass.Int64) -> None:
    cute.ceil_div(rows, rows_per_tile)


cute.compile(tiles_needed, cutlass.Int64(1000), cutlass.Int64(64))
