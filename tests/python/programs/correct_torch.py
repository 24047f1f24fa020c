"""CPU tensors as a kernel's arguments, directly and through a table of pointers."""

import torch
import triton
import triton.language as tl

import hipsan

DEVICE = triton.runtime.driver.active.get_active_torch_device()


@triton.jit
def multiply_each(table, right, products, SIZE: tl.constexpr):
    left = tl.load(table + tl.program_id(0)).to(tl.pointer_type(tl.bfloat16))
    at = SIZE * tl.arange(0, SIZE)[:, None] + tl.arange(0, SIZE)[None, :]
    tl.store(products + tl.program_id(0) * SIZE * SIZE + at, tl.dot(tl.load(left + at), tl.load(right + at)))


lefts = [torch.randn(32, 32, device=DEVICE).bfloat16() for _ in range(3)]
right = torch.randn(32, 32, device=DEVICE).bfloat16()
has_no_address = right.float().to_sparse()
addresses = [left.data_ptr() for left in lefts]
table = torch.tensor(addresses, device=DEVICE)
expected = torch.stack(lefts).float() @ right.float()

products = torch.empty(3, 32, 32, device=DEVICE)
multiply_each[(3,)](table, right, products, SIZE=32)
torch.testing.assert_close(products, expected, atol=1e-3, rtol=1e-3)
assert table.tolist() == addresses

on_device = hipsan.empty((3, 32, 32), torch.float32)
multiply_each[(3,)](table, hipsan.to_device(right), on_device, SIZE=32)
torch.testing.assert_close(on_device.to_host(), products)
print("right")
