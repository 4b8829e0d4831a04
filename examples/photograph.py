"""A photograph from the intensities of coded diffraction patterns: the spectral start, then all."""

import matplotlib.pyplot as plt
import numpy as np
import skimage.data

import specinit as si
from specinit import models, preprocess

image = skimage.data.camera()[::2, ::2] / 255  # by Lav Varshney, CC0
masks = 1j ** np.random.default_rng(0).integers(4, size=(4, *image.shape))
A = si.CodedDiffraction(masks)
y = np.abs(A @ image) ** 2

model = models.PhaseRetrieval(field="complex")
T = preprocess.optimal(model.with_norm(model.fit_norm(y)))
start = si.estimate(A, y, T).vector.reshape(image.shape) * np.sqrt(y.sum() / len(masks))
found = si.phase_retrieval(A, y)
print(found)

figure, axes = plt.subplots(1, 3, figsize=(9, 3.3), layout="constrained")
pictures = {"truth": image, "spectral estimate": start, "phase_retrieval": found.x}
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    # Intensities cannot reveal the global phase. A photograph's is that of its sum.
    upright = (picture * np.exp(-1j * np.angle(picture.sum()))).real
    error = "" if picture is image else f", error {si.distance(picture, image):.2g}"
    ax.imshow(upright, cmap="gray", vmin=0, vmax=1)
    ax.set_title(title + error, fontsize="medium")
    ax.set_axis_off()
figure.savefig("photograph.png", dpi=100)
assert si.squared_cosine(start, image) > 0.7 and si.distance(found.x, image) < 1e-6
