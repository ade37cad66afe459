"""Replaces the image in a safetensors file by the maps that a published trunk makes of it in PyTorch."""

import sys

import timm
import torch
import torch.nn.functional as F
from safetensors.torch import load_file, save_file
from transformers import AutoModel


def dinov2_maps(repository: str, pixels: torch.Tensor) -> list[torch.Tensor]:
    rows, columns = ((side + 7) // 14 for side in pixels.shape[2:])
    pixels = F.interpolate(pixels, (rows * 14, columns * 14), mode="bilinear")
    states = AutoModel.from_pretrained(repository).eval()(pixels, output_hidden_states=True).hidden_states
    return [
        F.layer_norm(state[:, 1:], [384], eps=1e-6).reshape(1, rows, columns, 384) for state in states[3::3]
    ]


def mobilenet_maps(repository: str, pixels: torch.Tensor) -> list[torch.Tensor]:
    model = timm.create_model(f"hf-hub:{repository}", pretrained=True).eval()
    maps = [model.bn1(model.conv_stem(pixels))]
    for stage in model.blocks[:6]:
        maps.append(stage(maps[-1]))
    return [maps[index].permute(0, 2, 3, 1) for index in (1, 2, 3, 5, 6)]


def resnet_maps(repository: str, pixels: torch.Tensor) -> list[torch.Tensor]:
    model = timm.create_model(f"hf-hub:{repository}", pretrained=True, output_stride=16).eval()
    model.conv1.stride = (1, 1)
    maps = model.forward_intermediates(pixels, indices=4, intermediates_only=True)
    return [each.permute(0, 2, 3, 1) for each in maps]


def main(repository: str, path: str) -> None:
    rgb = load_file(path)["rgb"] / 255
    pixels = ((rgb - torch.tensor([0.485, 0.456, 0.406])) / torch.tensor([0.229, 0.224, 0.225])).permute(
        0, 3, 1, 2
    )
    trunks = {"dinov2": dinov2_maps, "mobilenet": mobilenet_maps, "resnet": resnet_maps}
    with torch.no_grad():
        maps = next(trunk for name, trunk in trunks.items() if name in repository)(repository, pixels)
    save_file({f"map{index}": each.contiguous() for index, each in enumerate(maps)}, path)


if __name__ == "__main__":
    main(*sys.argv[1:])
