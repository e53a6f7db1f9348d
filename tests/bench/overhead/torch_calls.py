"""The PyTorch workloads. Each prints its nanoseconds a call as a line of JSON."""

import json
import os
import sys
import time

import torch


def measure(name, rounds, calls, call):
    def one_round():
        for _ in range(calls):
            call()
        torch.cuda.synchronize()

    for _ in range(3):
        one_round()
    # For inspection.py, it takes a turn at each line of input, until an empty one.
    for _ in iter(input, "") if "BENCH_TURNS" in os.environ else [None]:
        start = time.perf_counter_ns()
        for _ in range(rounds):
            one_round()
        print(json.dumps({name: (time.perf_counter_ns() - start) / rounds / calls}), flush=True)


def copying():
    host = torch.ones(1024).pin_memory()
    device = host.cuda()
    measure("copy_", 80, 500, lambda: device.copy_(host, non_blocking=True))


def training():
    import torchvision

    model = torchvision.models.resnet50().cuda().to(memory_format=torch.channels_last)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)
    images = torch.empty(256, 3, 224, 224, memory_format=torch.channels_last, pin_memory=True)
    images.uniform_()
    labels = torch.randint(1000, (256,)).pin_memory()

    def step():
        optimizer.zero_grad()
        with torch.autocast("cuda", dtype=torch.bfloat16):
            scores = model(images.cuda(non_blocking=True))
            loss = torch.nn.functional.cross_entropy(scores, labels.cuda(non_blocking=True))
        loss.backward()
        optimizer.step()

    measure("training step", 15, 1, step)


print("device:", torch.cuda.get_device_name(), file=sys.stderr, flush=True)
if "BENCH_TORCH_PROFILER" in os.environ:
    with torch.profiler.profile(with_stack=True):
        copying()
        # What the profiler does with its events afterwards takes long, and is not counted.
        os._exit(0)
copying()
# Separate runs of a whole step differ by more than tracing costs, so it is only measured in turns.
if "BENCH_TURNS" in os.environ:
    training()
