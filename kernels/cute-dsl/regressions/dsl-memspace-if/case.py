import cutlass
from cutlass import cute


@cute.jit
def print_if_on_host(pointer: cute.Pointer) -> None:
    view = cute.make_tensor(pointer, cute.make_layout(4))
    if pointer.memspace == cute.AddressSpace.generic:
        cute.print_tensor(view)


cute.compile(print_if_on_host, cute.runtime.make_ptr(cutlass.Float32, 0x1000, cute.AddressSpace.gmem))
