"""A DataLoader's batches, which are dictionaries, are uploaded from pageable memory. All differ.

The fix is pin_memory=True.
"""

import torch

import timing

BATCH_SIZE = 64
STEPS = 40
# A prime, so that no two batches start at the same sample.
SAMPLES = 97


class Scans(torch.utils.data.Dataset):
    def __init__(self):
        self.images = torch.rand(SAMPLES, 3, 224, 224)
        self.masks = torch.randint(4, (SAMPLES, 224, 224))

    def __len__(self):
        return BATCH_SIZE * STEPS

    def __getitem__(self, index):
        return {"image": self.images[index % SAMPLES], "mask": self.masks[index % SAMPLES]}


def run(trial):
    weights = torch.rand(8192, 8192, device="cuda", dtype=torch.bfloat16)
    (weights @ weights).sum() + weights.float().sum() + weights.long().sum()
    # Otherwise a later repeat would reuse the blocks that the first one paid to pin.
    torch._C._host_emptyCache()
    loader = torch.utils.data.DataLoader(
        Scans(), batch_size=BATCH_SIZE, num_workers=8, pin_memory=trial.is_fixed
    )
    batches = iter(loader)
    losses = []
    with trial.timed():
        for batch in batches:
            batch = {key: value.to("cuda") for key, value in batch.items()}
            for _ in range(12):
                hidden = weights @ weights
            loss = hidden.sum() + batch["image"].sum() + batch["mask"].sum()
            losses.append(loss.item())


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
