"""Two NumPy arrays, which never change, are staged and uploaded for each call of a JAX function.

The fix puts them on the device once.
"""

import os

import jax
import jax.numpy as jnp
import numpy as np

import timing


@jax.jit
def evaluate(images, table):
    return images.mean() + table.mean()


def synchronize():
    """Only starts the device, as each step waits for its own result."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.devices()


def run(trial):
    random = np.random.default_rng(0)
    images = random.random((256, 96, 96, 3), np.float32)
    table = random.random((1024, 1024), np.float32)
    synchronize()
    float(evaluate(jnp.zeros(images.shape, np.float32), jnp.zeros(table.shape, np.float32)))
    losses = []
    with trial.timed():
        if trial.is_fixed:
            images, table = jax.device_put(images), jax.device_put(table)
        for _ in range(200):
            if trial.is_fixed:
                loss = evaluate(images, table)
            else:
                loss = evaluate(images, jax.device_put(table))
            losses.append(float(loss))


if __name__ == "__main__":
    timing.main(run, synchronize)
