"""Checks that pycocotools loads FOLDER/results.json, and finds in it the masks of FOLDER/masks.npy."""

import json
import sys
from pathlib import Path

import numpy as np
from pycocotools import mask as rle
from pycocotools.coco import COCO


def main(folder: Path) -> None:
    masks = np.load(folder / "masks.npy")
    entries = json.loads((folder / "results.json").read_text())
    truth = COCO()
    image = {"id": entries[0]["image_id"], "height": masks.shape[1], "width": masks.shape[2]}
    truth.dataset = {"info": {}, "images": [image], "annotations": [], "categories": []}
    truth.createIndex()
    # pycocotools indexes by category, which proposals lack.
    results = truth.loadRes([{"category_id": 1} | entry for entry in entries])
    for entry, mask in zip(results.anns.values(), masks, strict=True):
        assert (results.annToMask(entry) == mask).all()
        assert rle.toBbox(entry["segmentation"]).tolist() == entry["bbox"]


if __name__ == "__main__":
    main(Path(sys.argv[1]))
