"""Trains a small network, and sums across two GPUs, on the GPUs and on the CPU."""

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

random = np.random.default_rng(0)
inputs = random.normal(size=(32, 8)).astype(np.float32)
targets = np.sin(inputs.sum(axis=1, keepdims=True))
start = [random.normal(0, 0.3, shape).astype(np.float32) for shape in [(8, 16), (16,), (16, 1)]]


def loss(weights, inputs, targets):
    first, bias, second = weights
    return jnp.mean((jnp.tanh(inputs @ first + bias) @ second - targets) ** 2)


@jax.jit
def step(weights, inputs, targets):
    value, slopes = jax.value_and_grad(loss)(weights, inputs, targets)
    return value, [weight - 0.1 * slope for weight, slope in zip(weights, slopes, strict=True)]


def train(device):
    weights, *data = jax.device_put((start, inputs, targets), device)
    losses = []
    for _ in range(5):
        value, weights = step(weights, *data)
        assert value.devices() == {device}
        losses.append(float(value))
    return losses


gpus = jax.devices("rocm")
with jax.default_matmul_precision("highest"):
    on_gpu, on_cpu = train(gpus[0]), train(jax.devices("cpu")[0])
np.testing.assert_allclose(on_gpu, on_cpu, rtol=1e-4)
assert on_gpu[-1] < on_gpu[0]
before = gpus[1].memory_stats()
mebibyte = jax.device_put(np.zeros(2**20, np.uint8), gpus[1]).block_until_ready()
after = gpus[1].memory_stats()
assert 2**20 <= after["bytes_in_use"] - before["bytes_in_use"] < 2**23
assert after["bytes_limit"] == 64 * 2**30
print("trained", flush=True)

mesh, split = Mesh(np.array(gpus[:2]), "gpus"), PartitionSpec("gpus")
add_up = jax.shard_map(lambda part: jax.lax.psum(part, "gpus"), mesh=mesh, in_specs=split, out_specs=PartitionSpec())
total = jax.jit(add_up)(jax.device_put(inputs, NamedSharding(mesh, split)))
np.testing.assert_allclose(total, inputs[:16] + inputs[16:], rtol=1e-6)
print("summed")
