# Names: model prompt
import accelerate
import torch
import transformers

transformers.set_seed(0)
config = transformers.LlamaConfig(
    hidden_size=1024, intermediate_size=2048, num_hidden_layers=4, num_attention_heads=16
)
model = transformers.LlamaForCausalLM(config).eval()
accelerate.cpu_offload(model, torch.device("cuda:0"))
with torch.no_grad():
    for _ in range(5):
        prompt = torch.randint(32_000, (2, 128))
        print(model(prompt.cuda()).logits.sum().item().hex())
