import cutlass
from cutlass import cute


@cute.kernel
def add_up(items: cute.Tensor, count: cutlass.Int32) -> None:
    lane = cute.arch.thread_idx()[0]
    total = cutlass.Float32(0)
    for index in cutlass.range(lane, count, 32):
        total += items[index]
    for step in cutlass.range_constexpr(5):
        total += cute.arch.shuffle_sync_bfly(total, offset=1 << step)
    if lane == 0:
        items[0] = total


@cute.jit
def launch(pointer: cute.Pointer, count: cutlass.Int32) -> None:
    add_up(cute.make_tensor(pointer, cute.make_layout(count)), count).launch(grid=(1, 1, 1), block=(32, 1, 1))


cute.compile(launch, cute.runtime.make_ptr(cutlass.Float32, 0x1000, cute.AddressSpace.gmem), cutlass.Int32(1000))
