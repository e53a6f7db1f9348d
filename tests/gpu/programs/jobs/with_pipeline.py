# Names: model item['pixel_values']
import numpy as np
import transformers
from PIL import Image

transformers.set_seed(0)
photos = [Image.fromarray(np.full((256, 256, 3), shade, np.uint8)) for shade in range(96)]
model = transformers.ViTForImageClassification(transformers.ViTConfig(num_hidden_layers=2))
classify = transformers.pipeline(
    "image-classification", model, image_processor=transformers.ViTImageProcessor(), device=0
)
print([answer[0]["score"].hex() for answer in classify(photos, batch_size=16)])
