import sys

import cutlass
from cutlass import cute

wrong: list[str] = []


def expect(what: str, layout: cute.Layout, offsets: list[int]) -> None:
    if [cute.crd2idx(index, layout) for index in range(cute.size(layout))] != offsets:
        wrong.append(f"FAIL: {what} maps to other offsets")


def check_all() -> None:
    transposed = cute.make_layout((4, 6), stride=(6, 1))
    offsets = [6 * (index % 4) + index // 4 for index in range(24)]
    expect("coalesce", cute.coalesce(transposed), offsets)
    expect("composition", cute.composition(transposed, cute.make_layout(12, stride=2)), offsets[::2])
    expect("right_inverse", cute.right_inverse(transposed), [offsets.index(offset) for offset in range(24)])
    tiles = cute.logical_divide(cute.make_layout(24), cute.make_layout(4, stride=6))
    expect("logical_divide", tiles, offsets)


@cute.jit
def trace(unused: cutlass.Int32) -> None:
    check_all()


cute.compile(trace, cutlass.Int32(0))
sys.exit("\n".join(wrong) or None)
