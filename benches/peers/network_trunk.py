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


def untrained(trunk: str) -> "nn.Module":
    """Each library takes seconds to import, so only the one that is needed is."""
    if trunk == "dinov2":
        from transformers import Dinov2Config, Dinov2Model

        return Dinov2Model(
            Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
        )
    import timm

    resnet: nn.Module = timm.create_model("resnet50", output_stride=16, zero_init_last=False)
    resnet.get_submodule("conv1").stride = (1, 1)  # type: ignore[assignment]
    return resnet


def main(source: str, folder: str) -> None:
    trunk = frozen_trunk(f"{folder}/network")
    if trunk and source == "published":
        from huggingface_hub import hf_hub_download

        folder = str(Path(hf_hub_download(REPOSITORIES[trunk], "model.safetensors")).parent)
    elif trunk:
        import torch
        from safetensors.torch import save_file

        torch.manual_seed(0)
        weights = untrained(trunk).state_dict()
        for name in weights:
            if name.endswith("bn3.weight"):
                # Without trained statistics, full-sized branches would overflow half precision.
                weights[name] *= 0.2
        save_file(weights, f"{folder}/model.safetensors")
    print(json.dumps(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
