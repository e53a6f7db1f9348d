"""Uses a stand-in for JAX, whose plugin makes each copy later and on another thread."""

import jax
import numpy as np

random = np.random.default_rng(0)
table, wide = random.random(60_000, np.float32), random.random(40_000)
labels, decoy = random.integers(10, size=50), random.integers(10, size=50)
zeros, other_zeros = np.zeros(41_000), np.zeros(41_000)
losses = {"train": jax.Array(4), "test": jax.Array(100_000)}
for _ in range(3):
    batch = {"image": random.random(50_000, np.float32), "mask": random.random(30, np.float32)}
    jax.plugin.upload_constant(120)
    jax.jit(batch, table[::2], wide, labels, zeros)
    jax.block()
    float(jax.Array(4, is_on_device=False))
    list(map(float, losses.values()))
