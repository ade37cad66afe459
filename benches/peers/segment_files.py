"""Usage: segment_files.py IMAGE FOLDER MEGAPIXELS...

Saves IMAGE at each size as a camera would, and prints the paths as JSON. An enlargement is smooth and would
decode faster than a photograph of its size, so it gets a sensor's grain.
"""

import json
import sys

import cv2
import numpy as np

GRAIN = 3.0
QUALITY = 92


def save(source: str, folder: str, megapixels: str) -> str:
    """Writes one JPEG and returns its path."""
    image = np.asarray(cv2.imread(source))
    scale = (float(megapixels) * 1e6 / (image.shape[0] * image.shape[1])) ** 0.5
    large = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).normal(0, GRAIN, (256, large.shape[1], 1))
    for top in range(0, len(large), len(grain)):
        band = large[top : top + len(grain)]
        band[:] = np.clip(band + grain[: len(band)], 0, 255)
    path = f"{folder}/{megapixels}.jpg"
    cv2.imwrite(path, large, [cv2.IMWRITE_JPEG_QUALITY, QUALITY])
    return path


if __name__ == "__main__":
    print(json.dumps([save(sys.argv[1], sys.argv[2], size) for size in sys.argv[3:]]))
