"""Our networks in PyTorch, read from a genseg model file."""

import torch
import torch.nn.functional as F
from network_trunk import build_trunk, frozen_trunk
from safetensors.torch import load_file
from torch import Tensor, nn

STRIDED_BLOCKS = ("1.0", "2.0", "3.0", "5.0")
WIDENING_BLOCK = "4.0"
LAST_BLOCKS = ("0.0", "1.1", "2.2", "4.1", "5.2")


class Network(nn.Module):
    def __init__(self, model: str, trunk_folder: str | None) -> None:
        super().__init__()
        tensors = load_file(model)
        self.layers = nn.ModuleDict()
        for key, stored in tensors.items():
            if key.endswith(".weight") and key.startswith(("mobilenet.", "head.")):
                name = key.removesuffix(".weight")
                matrix = stored.float() * tensors.get(f"{key}:scale", 1)
                self.layers[name.replace(".", "_")] = convolution(
                    name, matrix, tensors[f"{name}.bias"].float()
                )
        self.blocks = sorted({key[10:13] for key in tensors if ".depthwise." in key})
        self.is_repnet = self.has("head.fuse.a")
        trunk = frozen_trunk(model)
        self.trunk = build_trunk(trunk, trunk_folder) if trunk else None
        self.mean = nn.Buffer(torch.tensor([123.675, 116.28, 103.53]))
        self.deviation = nn.Buffer(torch.tensor([58.395, 57.12, 57.375]))
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def has(self, name: str) -> bool:
        return name.replace(".", "_") in self.layers

    def layer(self, name: str, x: Tensor) -> Tensor:
        y: Tensor = self.layers[name.replace(".", "_")](x)
        return y

    def mobilenet_maps(self, pixels: Tensor) -> list[list[Tensor]]:
        x, maps = F.hardswish(self.layer("mobilenet.stem", pixels)), []
        for block in self.blocks:
            name, activation = f"mobilenet.{block}", F.relu if block < "3" else F.hardswish
            y = activation(self.layer(f"{name}.expand", x)) if self.has(f"{name}.expand") else x
            y = activation(self.layer(f"{name}.depthwise", y))
            if self.has(f"{name}.squeeze"):
                squeezed = F.relu(self.layer(f"{name}.squeeze", y.mean((2, 3), keepdim=True)))
                y = y * F.hardsigmoid(self.layer(f"{name}.excite", squeezed))
            y = self.layer(f"{name}.project", y)
            x = y if block in (*STRIDED_BLOCKS, WIDENING_BLOCK) else x + y
            if block in LAST_BLOCKS:
                maps.append([x])
        return maps

    def repnet_skips(self, pixels: Tensor, maps: list[Tensor]) -> list[list[Tensor]]:
        first, conv2, conv3, conv4, conv5 = (
            self.layer(f"head.{name}", x)
            for name, x in zip(("pixels", "conv2", "conv3", "conv4", "conv5"), (pixels, *maps), strict=True)
        )
        return [[x - x.mean((2, 3), keepdim=True)] for x in (first + conv2, conv3, conv4 + conv5)]

    def decode(self, features: list[list[Tensor]], size: torch.Size) -> tuple[Tensor, Tensor]:
        """The embedding and the logits of the maps, for an image of `size`."""
        x = embedding = features[-1][0]
        for level, maps in reversed(list(enumerate(features))):
            name, (rows, columns) = f"head.{level}", maps[0].shape[2:]
            terms = [self.layer(f"{name}.trunk{index}", each) for index, each in enumerate(maps)]
            if self.has(f"{name}.coarser"):
                coarser, scales = self.layer(f"{name}.coarser", x), [2.0, 2.0]
                if len(features[level + 1]) > 1:
                    # Tokens span the image, and cells a little more; one repeated token covers that.
                    scales = [int(size[axis]) / int(x.shape[2 + axis]) / 2 ** (level + 1) for axis in (0, 1)]
                    coarser = F.pad(coarser, (0, 1, 0, 1), mode="replicate")
                coarser = F.interpolate(coarser, scale_factor=scales, mode="bilinear")
                terms.append(coarser[:, :, :rows, :columns])
            x, block = F.relu(sum(terms[1:], terms[0])), 0
            while self.has(f"{name}.block{block}a"):
                x = F.relu(
                    x + self.layer(f"{name}.block{block}b", F.relu(self.layer(f"{name}.block{block}a", x)))
                )
                block += 1
            if level == 1:
                embedding = self.layer("head.embedding", x)
        return embedding, self.layer("head.maps", x)

    def raw_outputs(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        pixels = ((rgb.to(self.mean.dtype) - self.mean) / self.deviation).permute(0, 3, 1, 2)
        if self.trunk is None:
            return self.decode(self.mobilenet_maps(pixels), rgb.shape[1:])
        if not self.is_repnet:
            return self.decode([*self.mobilenet_maps(pixels), dinov2_maps(self.trunk, pixels)], rgb.shape[1:])
        skips = self.repnet_skips(pixels, ResNetMaps(self.trunk)(pixels))
        x, maps = self.decode(skips, rgb.shape[1:])
        coarse = F.interpolate(skips[2][0], scale_factor=2, mode="bilinear")
        x = x + skips[1][0] + coarse[:, :, : x.shape[2], : x.shape[3]]
        branch = self.layer("head.fuse.b", F.relu(self.layer("head.fuse.a", x)))
        return branch + self.layer("head.fuse.shortcut", x), maps

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The embedding, the edges and the distance."""
        embedding, maps = self.raw_outputs(rgb)
        logits = F.pixel_shuffle(maps, 2)[:, :, : rgb.shape[1], : rgb.shape[2]].float()
        return (
            embedding.permute(0, 2, 3, 1).float(),
            torch.sigmoid(logits[:, 0]),
            6 * F.softplus(logits[:, 1]),
        )


class ResNetMaps(nn.Module):
    """The outputs of the four stages of timm's ResNet."""

    def __init__(self, resnet: nn.Module) -> None:
        super().__init__()
        self.resnet = resnet

    def forward(self, x: Tensor) -> list[Tensor]:
        maps = []
        for name in ("conv1", "bn1", "act1", "maxpool", "layer1", "layer2", "layer3", "layer4"):
            x = self.resnet.get_submodule(name)(x)
            maps.append(x)
        return maps[4:]


def convolution(name: str, matrix: Tensor, biases: Tensor) -> nn.Conv2d:
    rows, outputs = matrix.shape
    depthwise, of_pixels = name.endswith("depthwise"), name.endswith(("stem", "pixels"))
    if depthwise or of_pixels:
        size = round((rows // 4 if of_pixels else rows) ** 0.5)
    else:
        size = 3 if ".block" in name or name == "head.maps" else 1
    weights = matrix.reshape(size, size, -1, outputs).permute(3, 2, 0, 1)[:, : 3 if of_pixels else None]
    stride = 2 if of_pixels or (depthwise and name[10:13] in STRIDED_BLOCKS) else 1
    groups = outputs if depthwise else 1
    conv = nn.Conv2d(weights.shape[1] * groups, outputs, size, stride, size // 2, groups=groups)
    conv.load_state_dict({"weight": weights, "bias": biases})
    return conv


def dinov2_maps(dinov2: nn.Module, pixels: Tensor) -> list[Tensor]:
    rows, columns = ((int(side) + 7) // 14 for side in pixels.shape[2:])
    states = dinov2(
        F.interpolate(pixels, (rows * 14, columns * 14), mode="bilinear"), output_hidden_states=True
    )
    normalised = (F.layer_norm(state[:, 1:], [384], eps=1e-6) for state in states.hidden_states[3::3])
    return [state.reshape(-1, rows, columns, 384).permute(0, 3, 1, 2) for state in normalised]
