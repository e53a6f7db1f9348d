"""A launch-bound job: a 6-layer GPT-2 makes 32 tokens for each line of input. It prints when each
turn began and ended, on the clock of traces. The first `WARM_UP` turns need no input."""

import itertools
import os
import sys
import time

import torch
import transformers

WARM_UP = 4


def take_turn(model, prompt):
    start = time.monotonic_ns()
    model.generate(prompt, max_new_tokens=32, min_new_tokens=32, do_sample=False, pad_token_id=0)
    torch.cuda.synchronize()
    return start, time.monotonic_ns()


def main():
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=6)).cuda().eval()
    prompt = torch.arange(16, device="cuda")[None]
    # The warm-up has the same stacks as the turns, because a new stack costs the recorder more.
    for number, _ in enumerate(itertools.chain(range(WARM_UP), sys.stdin), 1):
        print(*take_turn(model, prompt), flush=True)
        # All processes take their turns on one core, as cores differ in speed.
        if number == WARM_UP:
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


if __name__ == "__main__":
    main()
