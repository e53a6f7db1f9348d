# Names: embeddings self.centroids
import cupy as cp
import numpy as np


class KMeans:
    def __init__(self, centroids):
        self.centroids = centroids

    def assign(self, points):
        scores = cp.asarray(points) @ cp.asarray(self.centroids).T
        return scores.argmax(axis=1).get()


random = np.random.default_rng(0)
embeddings = random.random((80_000, 256), np.float32)
clusters = KMeans(random.random((512, 256), np.float32))
for _ in range(5):
    for start in range(0, len(embeddings), 20_000):
        labels = clusters.assign(embeddings[start : start + 20_000])
        print(labels.sum())
