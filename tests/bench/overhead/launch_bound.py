"""Two launch-bound jobs on a 6-layer GPT-2. Each line of input names the one to take a turn at. It
prints when each turn began and ended, on the clock of traces. The warm-up needs no input."""

import itertools
import os
import sys
import time
from pathlib import Path

import torch
import transformers
from turns import WARM_UP


def jobs():
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).cuda()
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    prompt = torch.arange(16, device="cuda")[None]
    batch = torch.randint(1000, (2, 32))

    def generate():
        tokens = {"max_new_tokens": 32, "min_new_tokens": 32}
        model.eval().generate(prompt, **tokens, do_sample=False, pad_token_id=0)

    def train():
        model.train()
        for _ in range(10):
            tokens = batch.cuda()
            loss = model(tokens, labels=tokens).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            loss.item()

    return {"generate": generate, "train": train}


def move_to_last_cores():
    """All processes take their turns on the same cores, as cores differ in speed."""
    *_, other, main = sorted(os.sched_getaffinity(0))
    for thread in (int(task.name) for task in Path("/proc/self/task").iterdir()):
        os.sched_setaffinity(thread, {main if thread == os.getpid() else other})


def main():
    known = jobs()
    # The warm-up has the same stacks as the turns, because a new stack costs the recorder more.
    for number, job in enumerate(itertools.chain(WARM_UP, sys.stdin), 1):
        start = time.monotonic_ns()
        known[job.strip()]()
        torch.cuda.synchronize()
        print("turn", start, time.monotonic_ns(), flush=True)
        if number == len(WARM_UP):
            move_to_last_cores()


if __name__ == "__main__":
    main()
