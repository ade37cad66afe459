"""Prints the mean time, in ms, of a watershed and average linkage on the edge maps given as .npy files."""

import functools
import statistics
import sys

import higra as hg
import numpy as np
from numpy.typing import NDArray
from skimage.segmentation import watershed
from timing import median_ms


def hierarchy(grid: hg.UndirectedGraph, edges: NDArray[np.float32]) -> object:
    """The tree of average linkage over the basins of `edges`."""
    regions = hg.make_region_adjacency_graph_from_labelisation(grid, watershed(edges))
    cracks = hg.weight_graph(grid, edges, hg.WeightFunction.mean)
    strengths = hg.rag_accumulate_on_edges(regions, hg.Accumulators.mean, cracks)
    lengths = hg.rag_accumulate_on_edges(regions, hg.Accumulators.counter, cracks)
    return hg.binary_partition_tree_average_linkage(regions, strengths, lengths)


def main() -> None:
    """Times each map; the pixel grid is built outside the timing, since it can be reused."""
    times = []
    for path in sys.argv[1:]:
        edges = np.load(path)
        grid = hg.get_4_adjacency_graph(edges.shape)
        times.append(median_ms(3, functools.partial(hierarchy, grid, edges)))
    print(statistics.mean(times))


if __name__ == "__main__":
    main()
