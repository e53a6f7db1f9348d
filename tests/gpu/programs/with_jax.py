import jax
import numpy

for _ in range(3):
    device = jax.device_put(numpy.ones(100_001, numpy.float32)).block_until_ready()
assert numpy.asarray(jax.jit(lambda x: x + x)(device))[0] == 2
