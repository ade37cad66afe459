"""Times pyEdgeEval's boundary matching on one core.

Arguments: the folder of ground truth, then pairs of a ucm2 file and a threshold. Only the calls
to the matcher are timed; reading, thresholding and thinning are not.
"""

import contextlib
import json
import sys
import time
from pathlib import Path

import numpy as np
from scipy.io import loadmat

with contextlib.redirect_stdout(sys.stderr):
    from pyEdgeEval import correspond_pixels
    from pyEdgeEval.preprocess import binary_thin


def match(truth: Path, result: Path, threshold: float) -> tuple[float, int, int]:
    """Milliseconds, matched human pixels and matched result pixels."""
    annotators = loadmat(truth / result.name)["groundTruth"][0]
    humans = [annotator["Boundaries"][0, 0] for annotator in annotators]
    edges = binary_thin(loadmat(result)["ucm2"][2::2, 2::2] >= threshold)
    start = time.perf_counter()
    matches = [correspond_pixels(edges, human, max_dist=0.0075) for human in humans]
    elapsed = (time.perf_counter() - start) * 1e3
    matched_human = sum(np.count_nonzero(found[1]) for found in matches)
    matched_test = np.count_nonzero(sum(found[0] > 0 for found in matches))
    return elapsed, int(matched_human), int(matched_test)


def main() -> None:
    truth, *cases = sys.argv[1:]
    pairs = zip(cases[::2], cases[1::2], strict=True)
    print(json.dumps([match(Path(truth), Path(result), float(at)) for result, at in pairs]))


if __name__ == "__main__":
    main()
