"""To save device memory, each layer's weight goes up for its turn and is then moved back to the
host, though inference has not changed it.

The fix keeps the host's copy, and just drops the device's. The uploads stay.
https://github.com/huggingface/diffusers/pull/12910
"""

import torch

import timing

LAYERS = 4
WIDTH = 4096


def apply_layer(hidden, weight):
    return hidden + torch.tanh(hidden @ weight)


def run(trial):
    layers = [(torch.randn(WIDTH, WIDTH) / 64).bfloat16() for _ in range(LAYERS)]
    latents = torch.randn(WIDTH, WIDTH, device="cuda", dtype=torch.bfloat16)
    apply_layer(latents, latents)
    with trial.timed():
        for _ in range(8):
            for index in range(LAYERS):
                weight = layers[index].to("cuda")
                latents = apply_layer(latents, weight)
                if not trial.is_fixed:
                    layers[index] = weight.to("cpu")
                del weight


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
