"""A progress bar formats the loss of the step that JAX has only just dispatched. That waits for the
step, so the host prepares the next batch while the device idles.

The fix shows the loss of the step before. As many losses come down.
https://github.com/poets-ai/elegy/issues/141
"""

import io
import os

import jax
import jax.numpy as jnp
import numpy as np

import timing

SAMPLES = 32_768
BATCH_SIZE = 4096
WIDTH = 4096


def reconstruction_error(layers, batch):
    hidden = batch
    for weight in layers:
        hidden = jnp.tanh(hidden @ weight)
    return jnp.mean((hidden - batch) ** 2)


@jax.jit
def train(layers, dataset, chosen):
    loss, gradients = jax.value_and_grad(reconstruction_error)(layers, dataset[chosen])
    return jax.tree.map(lambda weight, slope: weight - 0.1 * slope, layers, gradients), loss


def synchronize():
    """Only starts the device, as the loop ends by reading its last loss."""
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.devices()


def run(trial):
    synchronize()
    random = np.random.default_rng(0)
    dataset = jax.random.normal(jax.random.key(0), (SAMPLES, WIDTH))
    layers = [jax.random.normal(jax.random.key(seed), (WIDTH, WIDTH)) / 64 for seed in (1, 2, 3)]
    chosen = random.integers(SAMPLES, size=BATCH_SIZE, dtype=np.int32)
    layers, loss = jax.block_until_ready(train(layers, dataset, chosen))
    bar = io.StringIO()
    with trial.timed():
        for step in range(70):
            timing.work_on_host(4)
            chosen = random.integers(SAMPLES, size=BATCH_SIZE, dtype=np.int32)
            if trial.is_fixed:
                previous_loss = loss
                layers, loss = train(layers, dataset, chosen)
                bar.write(f"\r{step - 1}: {float(previous_loss):.4f}")
            else:
                layers, loss = train(layers, dataset, chosen)
                bar.write(f"\r{step}: {float(loss):.4f}")
        bar.write(f"\rDone: {float(loss):.4f}")


if __name__ == "__main__":
    timing.main(run, synchronize)
