"""A model's table of positions is a plain attribute, so moving the model leaves it on the host.
Each forward pass uploads all of it, and then takes the first rows.

The fix registers it as a buffer, which moves with the model.
https://github.com/CanReader/FastNN/issues/19
https://github.com/lyuwenyu/RT-DETR/pull/679
"""

import torch
from torch import nn

import timing

MAX_LENGTH = 4096
WIDTH = 512
VOCABULARY = 8000


class Classifier(nn.Module):
    def __init__(self, registers_table):
        super().__init__()
        self.embed = nn.Embedding(VOCABULARY, WIDTH)
        self.encode = nn.TransformerEncoderLayer(WIDTH, 8, batch_first=True)
        self.score = nn.Linear(WIDTH, 16)
        rates = 10_000 ** -torch.linspace(0, 1, WIDTH // 2)
        angles = torch.arange(MAX_LENGTH)[:, None] * rates
        waves = torch.cat([angles.sin(), angles.cos()], 1)
        if registers_table:
            self.register_buffer("table", waves, persistent=False)
        else:
            self.table = waves

    def forward(self, tokens):
        positions = self.table.to(tokens.device)[: tokens.shape[1]]
        return self.score(self.encode(self.embed(tokens) + positions).mean(1))


@torch.no_grad()
def run(trial):
    model = Classifier(registers_table=trial.is_fixed).to("cuda").eval()
    answers = []
    for _ in trial.steps(350):
        tokens = torch.randint(VOCABULARY, (4, 256), device="cuda")
        classes = model(tokens).argmax(1)
        answers.append(classes.tolist())
    return answers


if __name__ == "__main__":
    timing.main(run, torch.cuda.synchronize)
