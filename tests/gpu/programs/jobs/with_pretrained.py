# Names: model prompt
import tempfile

import torch
import transformers

transformers.set_seed(0)
with tempfile.TemporaryDirectory() as folder:
    transformers.GPT2LMHeadModel(transformers.GPT2Config(n_layer=4)).save_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, device_map="cuda")
    prompt = torch.randint(50_000, (4, 64))
    print(model(prompt.cuda()).logits.sum().item().hex())
