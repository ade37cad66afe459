"""Usage: survey.py TASK MODEL

The worker that times a peer; benches/survey/worker.rs has the protocol. Imports take seconds, so each task
makes its own.
"""

import functools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SLICE = 0.04
LABELS = 21

Image = NDArray[np.uint8]
Work = Callable[[], object]


def graph(image: Image, path: str, threads: int) -> Work:
    """OpenCV's Felzenszwalb segmentation, with its defaults."""
    cv2.setNumThreads(threads)
    return functools.partial(cv2.ximgproc.segmentation.createGraphSegmentation().processImage, image)


def crf(image: Image, path: str, threads: int) -> Work:
    """pydensecrf2, from energies to marginals. The energies' values do not change its time."""
    from pydensecrf.densecrf import NORMALIZE_SYMMETRIC

    from crf import inference

    energies = np.random.default_rng(0).random((LABELS, *image.shape[:2]), dtype=np.float32)
    return inference(image, energies, NORMALIZE_SYMMETRIC)


def linkage(image: Image, path: str, threads: int) -> Work:
    """Average linkage over a watershed's basins. The pixel grid is not timed, since it can be reused."""
    import higra as hg
    from skimage.segmentation import watershed

    edges = np.load(f"{path}.npy")
    grid = hg.get_4_adjacency_graph(edges.shape)

    def work() -> object:
        regions = hg.make_region_adjacency_graph_from_labelisation(grid, watershed(edges))
        cracks = hg.weight_graph(grid, edges, hg.WeightFunction.mean)
        strengths = hg.rag_accumulate_on_edges(regions, hg.Accumulators.mean, cracks)
        lengths = hg.rag_accumulate_on_edges(regions, hg.Accumulators.counter, cracks)
        return hg.binary_partition_tree_average_linkage(regions, strengths, lengths)

    return work


@functools.cache
def torch_network() -> Any:
    from network_graph import Network

    return Network(f"models/{sys.argv[2]}.safetensors", None)


@functools.lru_cache(maxsize=1)
def onnx_graph(shape: tuple[int, ...]) -> bytes:
    import torch
    from network import exported

    return exported(torch_network(), torch.zeros(shape, dtype=torch.uint8))


@functools.lru_cache(maxsize=2)
def onnx_session(shape: tuple[int, ...], threads: int) -> Any:
    from network import open_session

    return open_session(onnx_graph(shape), threads)


def network(image: Image, path: str, threads: int) -> Work:
    """The same graph in floats. A frozen trunk has random weights, which do not change the time."""
    import torch

    rgb = image[None]
    if os.environ.get("GENSEG_SIMD") == "avx2":
        torch.set_num_threads(threads)
        work = functools.partial(torch_network(), torch.from_numpy(rgb))
    else:
        work = functools.partial(onnx_session(rgb.shape, threads).run, None, {"x": rgb})
    # The first pass at a size plans its memory and kernels.
    if (rgb.shape, threads) not in planned:
        planned.add((rgb.shape, threads))
        work()
    return work


planned: set[object] = set()


def shortest_ms(work: Work) -> float:
    start, times = time.perf_counter(), []
    while (call := time.perf_counter()) - start < SLICE:
        work()
        times.append(time.perf_counter() - call)
    return min(times) * 1e3


if __name__ == "__main__":
    prepare = {task.__name__: task for task in (graph, crf, linkage, network)}[sys.argv[1]]
    for request in sys.stdin:
        count, path = request.rstrip("\n").split(" ", 1)
        ms = shortest_ms(prepare(np.asarray(cv2.imread(path), dtype=np.uint8), path, int(count)))
        # Idle threads spin for a while, and would slow the side whose turn is next.
        time.sleep(SLICE)
        print(ms, flush=True)
