# Names: segmenter batch['image'] batch['mask']
import lightning
import torch


class Scans(torch.utils.data.Dataset):
    def __init__(self):
        self.images, self.masks = torch.rand(37, 3, 256, 256), torch.rand(37, 1, 256, 256)

    def __len__(self):
        return 640

    def __getitem__(self, index):
        return {"image": self.images[index % 37], "mask": self.masks[index % 37]}


class Segmenter(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.encoder = torch.nn.Conv2d(3, 32, 3, padding=1)
        self.head = torch.nn.Conv2d(32, 1, 1)

    def training_step(self, batch, _index):
        loss = (self.head(self.encoder(batch["image"]).relu()) - batch["mask"]).square().mean()
        self.log("loss", loss)
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


lightning.seed_everything(0)
segmenter = Segmenter()
quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
trainer = lightning.Trainer(max_epochs=1, deterministic=True, enable_checkpointing=False, **quiet)
trainer.fit(segmenter, torch.utils.data.DataLoader(Scans(), batch_size=32, num_workers=2))
print([p.double().sum().item().hex() for p in segmenter.parameters()])
