"""Each attention layer asks whether any row is wholly masked before it clears such rows. The `if`
downloads the answer, so the host never gets ahead, and prepares each batch while the device idles.

The fix clears them without asking. Every batch here has some, so both variants clear them.
https://github.com/lucidrains/x-transformers/pull/355
"""

import torch
from torch import nn
from torch.nn import functional

import timing

BATCH_SIZE = 16
LENGTH = 1024
WIDTH = 1024
HEADS = 16
ON_DEVICE = {"device": "cuda", "dtype": torch.bfloat16}


class Block(nn.Module):
    def __init__(self, asks_first):
        super().__init__()
        self.asks_first = asks_first
        self.norm = nn.LayerNorm(WIDTH, **ON_DEVICE)
        self.project = nn.Linear(WIDTH, 3 * WIDTH, **ON_DEVICE)
        self.expand = nn.Linear(WIDTH, 4 * WIDTH, **ON_DEVICE)
        self.contract = nn.Linear(4 * WIDTH, WIDTH, **ON_DEVICE)

    def forward(self, hidden, mask):
        heads = self.project(self.norm(hidden)).unflatten(-1, (3, HEADS, -1))
        query, key, value = heads.permute(2, 0, 3, 1, 4)
        is_masked = ~mask.any(-1, keepdim=True)
        attended = functional.scaled_dot_product_attention(query, key, value, mask)
        if not self.asks_first or is_masked.any():
            attended = attended.masked_fill(is_masked, 0)
        hidden = hidden + attended.transpose(1, 2).flatten(2)
        return hidden + self.contract(functional.gelu(self.expand(hidden)))


@torch.no_grad()
def run(trial):
    blocks = [Block(asks_first=not trial.is_fixed) for _ in range(6)]
    positions = torch.arange(LENGTH, device="cuda")
    causal = positions[:, None] >= positions
    for _ in trial.steps(45):
        timing.work_on_host(6)
        hidden = torch.randn(BATCH_SIZE, LENGTH, WIDTH, **ON_DEVICE)
        padding = torch.randint(1, LENGTH // 4, (BATCH_SIZE, 1, 1, 1), device="cuda")
        mask = causal & (positions >= padding)
        for block in blocks:
            hidden = block(hidden, mask)


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
