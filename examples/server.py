"""A small inference server, which makes up its own requests and runs until it is interrupted.

xfertrace run --capture manual -o traces -- python server.py &
xfertrace start traces; sleep 2; xfertrace stop traces
xfertrace report traces
"""

import argparse
import itertools
import queue
import random
import threading
import time

import torch
from torch import nn
from torch.cuda import nvtx

WORDS, WIDTH, LONGEST, MOST_IN_BATCH, ANSWERS = 8000, 256, 64, 16, 5


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(WORDS, WIDTH)
        layer = nn.TransformerEncoderLayer(WIDTH, 4, 4 * WIDTH, batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 4)

    def forward(self, tokens: torch.Tensor, documents: torch.Tensor) -> torch.Tensor:
        return self.encoder(self.embedding(tokens)).mean(1) @ documents.T


def send_requests(requests: queue.Queue[list[int]], rate: float) -> None:
    while True:
        requests.put(random.choices(range(1, WORDS), k=random.randint(4, LONGEST)))
        time.sleep(random.expovariate(rate))


def next_batch(requests: queue.Queue[list[int]]) -> list[list[int]]:
    batch = [requests.get()]
    while len(batch) < MOST_IN_BATCH and not requests.empty():
        batch.append(requests.get())
    return batch


@torch.inference_mode()
def serve(rate: float, batches: int | None) -> None:
    model = Ranker().to("cuda").eval()
    # This never changes, and yet is sent for each batch.
    catalogue = torch.randn(20_000, WIDTH)
    tokens = torch.zeros(MOST_IN_BATCH, LONGEST, dtype=torch.long).pin_memory()
    requests: queue.Queue[list[int]] = queue.Queue(4 * MOST_IN_BATCH)
    threading.Thread(target=send_requests, args=(requests, rate), daemon=True).start()
    for number in itertools.islice(itertools.count(), batches):
        batch = next_batch(requests)
        with nvtx.range("batch"):
            tokens.zero_()
            for row, request in enumerate(batch):
                tokens[row, : len(request)] = torch.tensor(request)
            scores = model(tokens.to("cuda", non_blocking=True), catalogue.to("cuda"))
            best = scores.topk(ANSWERS).indices
            answers = best.cpu()
        if number % 100 == 0:
            print(f"batch {number}: {answers[0].tolist()}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serves made-up requests.")
    parser.add_argument("--rate", type=float, default=1000, help="requests a second")
    parser.add_argument("--batches", type=int, help="stop after this many")
    options = parser.parse_args()
    serve(options.rate, options.batches)
