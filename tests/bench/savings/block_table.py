"""A decoder sends its whole table of cache blocks at each step, though only one request in sixteen
has gained an entry.

The fix sends the new entries, and scatters them on the device.
https://github.com/vllm-project/vllm/pull/11401
"""

import numpy as np
import torch

import timing

REQUESTS = 1024
MAX_BLOCKS = 8192
BLOCK_TOKENS = 16
CACHE_BLOCKS = 16_384
WIDTH = 4096


def run(trial):
    random = np.random.default_rng(0)
    lengths = random.integers(256, 4096, REQUESTS) * BLOCK_TOKENS
    lengths += np.arange(REQUESTS) % BLOCK_TOKENS
    block_table = torch.zeros(REQUESTS, MAX_BLOCKS, dtype=torch.int32, pin_memory=True)
    entries = block_table.numpy()
    for request, used in enumerate(lengths // BLOCK_TOKENS + 1):
        entries[request, :used] = random.integers(1, CACHE_BLOCKS, used)
    changes = torch.zeros(2, REQUESTS // BLOCK_TOKENS, dtype=torch.int64, pin_memory=True)
    device_table = block_table.to("cuda")
    positions = torch.tensor(lengths, device="cuda")
    cache = torch.randn(CACHE_BLOCKS, WIDTH, device="cuda", dtype=torch.bfloat16)
    layers = torch.randn(4, WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16) / 64
    generated = []
    for _ in trial.steps(400):
        lengths += 1
        grown = np.flatnonzero(lengths % BLOCK_TOKENS == 0)
        columns = lengths[grown] // BLOCK_TOKENS
        new_blocks = random.integers(1, CACHE_BLOCKS, len(grown))
        entries[grown, columns] = new_blocks
        if trial.is_fixed:
            changes.numpy()[:] = grown * MAX_BLOCKS + columns, new_blocks
            places, values = changes.to("cuda", non_blocking=True)
            device_table.view(-1).scatter_(0, places, values.int())
        else:
            device_table.copy_(block_table, non_blocking=True)
        positions += 1
        blocks = device_table.gather(1, positions[:, None] // BLOCK_TOKENS)
        hidden = cache[blocks[:, 0]]
        for weight in layers:
            hidden = torch.tanh(hidden @ weight)
        tokens = hidden.argmax(1)
        generated.append(tokens.cpu())
    return generated


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
