import jax
import numpy as np

random = np.random.default_rng(0)
images, table = random.random((64, 4096), np.float32), random.random((512, 1024), np.float32)
wide, given, labels = random.random(300_000), random.random(200_000), random.integers(9, size=64)
params = {name: {"kernel": images[:8].copy(), "bias": table[0].copy()} for name in ("in", "out")}
step = jax.jit(lambda *arrays: sum(array.sum() for array in arrays))
for _ in range(5):
    loss = step(images, table[:, ::2], wide, labels)
    resident = jax.device_put(given)
    print(float(loss))
state = jax.device_put(params)
saved = jax.device_get(state)
print(np.asarray(resident).sum(), saved["out"]["kernel"].sum())
