"""A simulated ptychographic scan, on a detector with a gap, bad pixels and a background."""

import matplotlib.pyplot as plt
import numpy as np
import skimage.data
import skimage.transform

import specinit as si

rng, side, width = np.random.default_rng(0), 96, 32
photograph = skimage.transform.resize(skimage.data.camera(), (side, side))  # by Lav Varshney, CC0
specimen = (1 - 0.3 * photograph) * np.exp(2j * photograph)

t = np.linspace(-1, 1, width)
probe = 60 * np.exp((8j - 1.5) * (t[:, None] ** 2 + t**2))  # out of focus
grid = np.linspace(0, side - width, 12).round()
A = si.Ptychography(probe, [(i, j) for i in grid for j in grid], specimen.shape)

counts = rng.poisson(np.abs(A @ specimen) ** 2 + 20)
fate = rng.random((width, width))
counts[:, fate < 0.03] = 0  # dead
counts[:, fate > 0.99] = 65535  # hot
counts[:, 3] = 2**32 - 1  # the gap between two modules

found = si.phase_retrieval(A, counts)
error = si.distance(found.x[8:-8, 8:-8], specimen[8:-8, 8:-8])  # the edges get little light
print(found.message)

aligned = found.x * np.exp(1j * np.angle(np.vdot(found.x, specimen)))
frame = np.log10(1 + np.minimum(counts[70], 65535))
pictures = {
    "the specimen's phase": (np.angle(specimen), "gray", 2),
    "one frame, log scale": (np.fft.fftshift(frame), "magma", 5),
    "its outliers": (np.fft.fftshift(found.outliers[70]), "gray_r", 1),
    f"phase_retrieval, inner error {error:.2g}": (np.angle(aligned), "gray", 2),
}
figure, axes = plt.subplots(1, 4, figsize=(10, 2.8), layout="constrained")
for ax, (title, (picture, colours, top)) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap=colours, vmin=0, vmax=top)
    ax.set_title(title, fontsize="medium")
    ax.set(xticks=[], yticks=[])
figure.savefig("scan.png", dpi=100)
assert error < 0.05 and abs(found.background - 20) < 2
