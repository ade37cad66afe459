"""pydensecrf2 with genseg's default kernels.

FOLDER holds guide.npy (uint8, channels last) and energies.npy (float32, labels first).

    crf.py time FOLDER                     prints the time and memory, and writes labels.npy
    crf.py marginals FOLDER NORMALIZATION  writes marginals.npy, labels last; reads compatibility.npy if present
    crf.py exact FOLDER                    writes marginals.npy from all pairs of pixels, without a lattice
"""

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydensecrf import densecrf, utils
from timing import median_ms

ITERATIONS = 5
BILATERAL_WEIGHT, BILATERAL_SIGMA, COLOUR_SIGMA = 6, 60, 10
SPATIAL_WEIGHT, SPATIAL_SIGMA = 1, 3

Array = NDArray[Any]


def features(guide: Array) -> list[tuple[int, Array]]:
    """Each kernel's weight and its features, [feature, point]."""
    shape = guide.shape[:-1]
    axes, channels = len(shape), guide.shape[-1]
    bilateral = utils.create_pairwise_bilateral(
        [BILATERAL_SIGMA] * axes, [COLOUR_SIGMA] * channels, guide, chdim=axes
    )
    spatial = utils.create_pairwise_gaussian([SPATIAL_SIGMA] * axes, shape)
    return [(BILATERAL_WEIGHT, bilateral), (SPATIAL_WEIGHT, spatial)]


def inference(
    guide: Array, energies: Array, normalization: int, compatibility: Array | int = 1
) -> Callable[[], Any]:
    """The call to time. A volume's features are made beforehand, as they are NumPy's work."""
    labels = len(energies)
    kernels = features(guide) if guide.ndim == 4 else []

    def infer() -> Any:
        if kernels:
            crf = densecrf.DenseCRF(energies[0].size, labels)
            for weight, values in kernels:
                crf.addPairwiseEnergy(values, weight * compatibility, normalization=normalization)
        else:
            crf = densecrf.DenseCRF2D(guide.shape[1], guide.shape[0], labels)
            crf.addPairwiseBilateral(
                BILATERAL_SIGMA,
                COLOUR_SIGMA,
                guide,
                BILATERAL_WEIGHT * compatibility,
                normalization=normalization,
            )
            crf.addPairwiseGaussian(
                SPATIAL_SIGMA, SPATIAL_WEIGHT * compatibility, normalization=normalization
            )
        crf.setUnaryEnergy(energies.reshape(labels, -1))
        return crf.inference(ITERATIONS)

    return infer


def exact(guide: Array, energies: Array) -> Array:
    pairs = np.zeros((energies[0].size,) * 2)
    for weight, values in features(guide):
        similarity = np.exp(-0.5 * sum((row[:, None] - row) ** 2 for row in values.astype(np.float64)))
        root = np.sqrt(similarity.sum(axis=1))
        pairs += weight * similarity / root / root[:, None]
    logits = -energies.reshape(len(energies), -1)
    marginals = np.zeros(logits.shape)
    for _ in range(ITERATIONS + 1):
        marginals = np.exp(logits + marginals @ pairs)
        marginals /= marginals.sum(axis=0)
    return marginals


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def measure(folder: Path, guide: Array, energies: Array) -> dict[str, object]:
    infer = inference(guide, energies, densecrf.NORMALIZE_SYMMETRIC)
    before, start = memory_mb("VmRSS"), time.perf_counter()
    marginals = infer()
    ms, mb = (time.perf_counter() - start) * 1e3, memory_mb("VmHWM") - before
    np.save(folder / "labels.npy", np.argmax(marginals, axis=0).astype(np.uint32))
    del marginals
    # Calls of several seconds vary little, and are timed once.
    return {"ms": [ms if ms > 3000 else median_ms(3, infer)], "mb": mb}


def main(command: str, folder: Path, normalization: str = "NORMALIZE_SYMMETRIC") -> dict[str, object]:
    guide, energies = np.load(folder / "guide.npy"), np.load(folder / "energies.npy")
    if command == "time":
        return measure(folder, guide, energies)
    if command == "exact":
        marginals = exact(guide, energies)
    else:
        path = folder / "compatibility.npy"
        compatibility = np.load(path) if path.exists() else 1
        marginals = np.array(inference(guide, energies, getattr(densecrf, normalization), compatibility)())
    np.save(folder / "marginals.npy", marginals.T.astype(np.float32))
    return {}


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], Path(sys.argv[2]), *sys.argv[3:])))
