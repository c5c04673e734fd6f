"""Compiles a kernel, which needs no GPU. An exception, or a line that starts with FAIL, is a finding."""

import cutlass
from cutlass import cute


@cute.kernel
def clear(items: cute.Tensor) -> None:
    items[cute.arch.thread_idx()[0]] = 0.0


@cute.jit
def launch(pointer: cute.Pointer) -> None:
    clear(cute.make_tensor(pointer, cute.make_layout(32))).launch(grid=(1, 1, 1), block=(32, 1, 1))


cute.compile(launch, cute.runtime.make_ptr(cutlass.Float32, 0x1000, cute.AddressSpace.gmem))
