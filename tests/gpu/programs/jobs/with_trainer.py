# Names: model current_batch['pixel_values'] current_batch['labels']
import tempfile

import torch
import transformers


class Photos(torch.utils.data.Dataset):
    pixels = torch.rand(61, 3, 224, 224, generator=torch.Generator().manual_seed(0))

    def __len__(self):
        return 640

    def __getitem__(self, index):
        return {"pixel_values": self.pixels[index % 61], "labels": index % 10}


transformers.set_seed(0)
torch.use_deterministic_algorithms(True)
config = transformers.ViTConfig(num_hidden_layers=2, num_labels=10, attn_implementation="eager")
model = transformers.ViTForImageClassification(config)
with tempfile.TemporaryDirectory() as folder:
    arguments = transformers.TrainingArguments(
        folder, per_device_train_batch_size=32, num_train_epochs=1, disable_tqdm=True
    )
    trainer = transformers.Trainer(model, arguments, train_dataset=Photos())
    trainer.remove_callback(transformers.PrinterCallback)
    result = trainer.train()
print(result.training_loss.hex(), [p.double().sum().item().hex() for p in model.parameters()])
