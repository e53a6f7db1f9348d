# Names: batch['image'] batch['label']
import flax.linen as nn
import jax
import numpy as np
import optax
from flax.training.train_state import TrainState


class Classifier(nn.Module):
    @nn.compact
    def __call__(self, images):
        return nn.Dense(10)(nn.relu(nn.Dense(64)(images.reshape(len(images), -1))))


def batches(count):
    random = np.random.default_rng(0)
    for _ in range(count):
        yield {
            "image": random.random((256, 64, 64, 3), np.float32),
            "label": random.integers(10, size=256, dtype=np.int32),
        }


@jax.jit
def train_step(state, batch):
    def loss_of(params):
        logits = state.apply_fn(params, batch["image"])
        return optax.softmax_cross_entropy_with_integer_labels(logits, batch["label"]).mean()

    loss, gradients = jax.value_and_grad(loss_of)(state.params)
    return state.apply_gradients(grads=gradients), loss


model = Classifier()
params = model.init(jax.random.key(0), jax.numpy.ones((1, 64, 64, 3)))
state = TrainState.create(apply_fn=model.apply, params=params, tx=optax.adam(1e-3))
for batch in batches(40):
    state, loss = train_step(state, batch)
    print(float(loss).hex())
weights = jax.device_get(state.params)
print(float(weights["params"]["Dense_0"]["kernel"].sum()).hex())
