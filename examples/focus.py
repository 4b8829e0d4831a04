"""Calibrate a simulated scatterer from intensities alone, and focus light through it."""

import matplotlib.pyplot as plt
import numpy as np

import specinit as si

rng, modes, camera = np.random.default_rng(0), 256, (48, 48)
# The field at each pixel, for each mode of the modulator. A pixel gets 100 photons on average.
transmission = (
    si.standard_normal((modes, *camera), dtype="complex64", seed=1) * (100 / modes) ** 0.5
)


def light(patterns):
    return np.abs(np.tensordot(patterns, transmission, axes=1)) ** 2


patterns = np.exp(2j * np.pi * rng.random((4 * modes, modes)))
frames = rng.poisson(light(patterns)).astype(np.uint16)
found = si.phase_retrieval(patterns, frames)
print(found.message)


def focus(*pixels):
    """Phase conjugation: the pattern under which all modes arrive in step at these pixels."""
    return np.exp(-1j * np.angle(sum(found.x[:, i, j] for i, j in pixels)))


ring = [(round(24 + 14 * np.sin(t)), round(24 + 14 * np.cos(t))) for t in np.arange(8) * np.pi / 4]
spot = light(focus((24, 24)))
share = spot[24, 24] / np.abs(transmission[:, 24, 24]).sum() ** 2
pictures = {
    f"one of {len(frames)} frames": frames[0],
    f"a focus, {spot[24, 24] / 100:.0f} times as bright": spot,
    "eight at once": light(focus(*ring)),
}
figure, axes = plt.subplots(1, 3, figsize=(8, 2.9), layout="constrained")
for ax, (title, picture) in zip(axes, pictures.items(), strict=True):
    ax.imshow(picture, cmap="magma")
    ax.set_title(title, fontsize="medium")
    ax.set(xticks=[], yticks=[])
figure.savefig("focus.png", dpi=100)
print(f"The focus has {share:.1%} of the intensity that the true matrix would give.")
assert share > 0.98
