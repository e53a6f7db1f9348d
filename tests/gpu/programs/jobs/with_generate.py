# Names: model prompt
import torch
from transformers import GPT2Config, GPT2LMHeadModel, set_seed

set_seed(0)
config = GPT2Config(n_layer=6)
model = GPT2LMHeadModel(config).cuda().eval()
for _ in range(3):
    prompt = torch.randint(50_000, (4, 64))
    tokens = model.generate(prompt.cuda(), max_new_tokens=32, pad_token_id=0)
    print(tokens[:, -4:].tolist())
