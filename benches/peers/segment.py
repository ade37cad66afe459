"""Usage: segment.py THREADS IMAGE...

Times the peers of the whole methods on the images, and prints their mean times as JSON.
"""

import json
import statistics
import sys
from functools import partial

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from pydensecrf import densecrf
from timing import median_ms
from transformers import Dinov2Config, Dinov2Model

RUNS = 3
LABELS = 21
ITERATIONS = 5
PATCH = 14


def graph(image: NDArray[np.uint8]) -> float:
    """OpenCV's Felzenszwalb segmentation, with its defaults."""
    segmentation = cv2.ximgproc.segmentation.createGraphSegmentation()
    return median_ms(RUNS, partial(segmentation.processImage, image))


def crf(image: NDArray[np.uint8]) -> float:
    """pydensecrf2's CRF with the paper's kernels, from costs to labels."""
    height, width, _ = image.shape
    costs = np.random.default_rng(0).random((LABELS, height * width), dtype=np.float32)

    def work() -> object:
        field = densecrf.DenseCRF2D(width, height, LABELS)
        field.setUnaryEnergy(costs)
        field.addPairwiseGaussian(sxy=3, compat=1)
        field.addPairwiseBilateral(sxy=60, srgb=10, rgbim=image, compat=6)
        return np.argmax(field.inference(ITERATIONS), axis=0)

    return median_ms(RUNS, work)


def trunk(image: NDArray[np.uint8]) -> float:
    """DINOv2-small in PyTorch. Its weights are random, which does not change the time."""
    model = Dinov2Model(Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)).eval()
    pixels = torch.randn(1, 3, *(round(side / PATCH) * PATCH for side in image.shape[:2]))
    with torch.inference_mode():
        return median_ms(3 * RUNS, partial(model, pixels))


if __name__ == "__main__":
    cv2.setNumThreads(int(sys.argv[1]))
    torch.set_num_threads(int(sys.argv[1]))
    images = [np.asarray(cv2.imread(path), dtype=np.uint8) for path in sys.argv[2:]]
    times = {peer.__name__: statistics.mean(map(peer, images)) for peer in (graph, crf)}
    print(json.dumps(times | {"trunk": trunk(images[0])}))
