"""Prints a folder with the frozen trunk of the model in FOLDER: as published, or with seeded random weights.

network_trunk.py published|random FOLDER
"""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from safetensors import safe_open

if TYPE_CHECKING:
    from torch import nn

REPOSITORIES = {"dinov2": "facebook/dinov2-small", "resnet": "timm/resnet50.a1_in1k"}


def frozen_trunk(model: str) -> str | None:
    with safe_open(model, "numpy") as file:
        trunk: str = json.loads(file.metadata()["genseg"])["settings"]["architecture"]["trunk"]
    return trunk if trunk in REPOSITORIES else None


def build_trunk(trunk: str, folder: str | None) -> "nn.Module":
    """With the folder's weights, or else random ones. Imports take seconds, so only those needed are made."""
    if trunk == "dinov2":
        from transformers import Dinov2Config, Dinov2Model

        config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
        return Dinov2Model.from_pretrained(folder, config=config) if folder else Dinov2Model(config)
    import timm

    checkpoint = folder and f"{folder}/model.safetensors"
    resnet = timm.create_model("resnet50", checkpoint_path=checkpoint, output_stride=16, zero_init_last=False)
    resnet.get_submodule("conv1").stride = (1, 1)  # type: ignore[assignment]
    return resnet


def write_random(trunk: str, folder: str) -> None:
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(0)
    module = build_trunk(trunk, None)
    if trunk == "dinov2":
        # Unlike `state_dict`, this keeps the names of the published checkpoint.
        module.save_pretrained(folder)  # type: ignore[operator]
        return
    # Without trained statistics, full-sized branches would overflow half precision.
    weights = {name: x * 0.2 if name.endswith("bn3.weight") else x for name, x in module.state_dict().items()}
    save_file(weights, f"{folder}/model.safetensors")


def main(source: str, folder: str) -> None:
    trunk = frozen_trunk(f"{folder}/network")
    if trunk and source == "published":
        from huggingface_hub import hf_hub_download

        folder = str(Path(hf_hub_download(REPOSITORIES[trunk], "model.safetensors")).parent)
    elif trunk:
        write_random(trunk, folder)
    print(json.dumps(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
