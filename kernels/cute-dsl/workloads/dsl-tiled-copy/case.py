import cutlass
from cutlass import cute


@cute.kernel
def copy_tile(source: cute.Tensor, target: cute.Tensor) -> None:
    atom = cute.make_copy_atom(cute.nvgpu.CopyUniversalOp(), cutlass.Float32, num_bits_per_copy=128)
    tiled = cute.make_tiled_copy_tv(atom, cute.make_layout((8, 16)), cute.make_layout((4, 1)))
    mine = tiled.get_slice(cute.arch.thread_idx()[0])
    cute.copy(tiled, mine.partition_S(source), mine.partition_D(target))


@cute.jit
def launch(source: cute.Pointer, target: cute.Pointer) -> None:
    tile = cute.make_layout((64, 32))
    copy_tile(cute.make_tensor(source, tile), cute.make_tensor(target, tile)).launch(grid=(1, 1, 1), block=(128, 1, 1))


pointer = cute.runtime.make_ptr(cutlass.Float32, 0x1000, cute.AddressSpace.gmem, assumed_align=16)
cute.compile(launch, pointer, pointer)
