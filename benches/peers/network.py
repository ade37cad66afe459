"""Our networks in PyTorch, read from a genseg model file, and timed there or in ONNX Runtime.

network.py random-trunk FOLDER
network.py cpu MODEL TRUNK_FOLDER
network.py cuda MODEL TRUNK_FOLDER
"""

import json
import sys
import tempfile
from functools import partial

import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from timing import median_ms
from torch import Tensor, nn
from transformers import Dinov2Config, Dinov2Model

DINOV2 = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
STRIDED_BLOCKS = ("1.0", "2.0", "3.0", "5.0")
LAST_BLOCKS = ("0.0", "1.1", "2.2", "4.1", "5.2")


class Network(nn.Module):
    def __init__(self, model: str, trunk_folder: str) -> None:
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
        self.dinov2 = None
        if self.has("head.3.trunk1"):
            self.dinov2 = Dinov2Model(DINOV2)
            self.dinov2.load_state_dict(load_file(f"{trunk_folder}/model.safetensors"))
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
            x = x + y if block not in STRIDED_BLOCKS and x.shape[1] == y.shape[1] else y
            if block in LAST_BLOCKS:
                maps.append([x])
        return maps

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        _, height, width, _ = rgb.shape
        pixels = ((rgb.to(self.mean.dtype) - self.mean) / self.deviation).permute(0, 3, 1, 2)
        features = self.mobilenet_maps(pixels)
        if self.dinov2 is not None:
            features.append(dinov2_maps(self.dinov2, pixels))
        x = embedding = pixels
        for level, maps in reversed(list(enumerate(features))):
            name, (rows, columns) = f"head.{level}", maps[0].shape[2:]
            terms = [self.layer(f"{name}.trunk{index}", each) for index, each in enumerate(maps)]
            if self.has(f"{name}.coarser"):
                tokens = len(features[level + 1]) > 1
                size = (rows, columns) if tokens else (2 * x.shape[2], 2 * x.shape[3])
                coarser = F.interpolate(self.layer(f"{name}.coarser", x), size, mode="bilinear")
                terms.append(coarser[:, :, :rows, :columns])
            x, block = F.relu(sum(terms[1:], terms[0])), 0
            while self.has(f"{name}.block{block}a"):
                x = F.relu(
                    x + self.layer(f"{name}.block{block}b", F.relu(self.layer(f"{name}.block{block}a", x)))
                )
                block += 1
            if level == 1:
                embedding = self.layer("head.embedding", x).permute(0, 2, 3, 1)
        logits = F.pixel_shuffle(self.layer("head.maps", x), 2)[:, :, :height, :width].float()
        return embedding.float(), torch.sigmoid(logits[:, 0]), 6 * F.softplus(logits[:, 1])


def convolution(name: str, matrix: Tensor, biases: Tensor) -> nn.Conv2d:
    rows, outputs = matrix.shape
    depthwise, stem = name.endswith("depthwise"), name.endswith("stem")
    size = round(rows**0.5) if depthwise else 3 if stem or ".block" in name or name == "head.maps" else 1
    weights = matrix.reshape(size, size, -1, outputs).permute(3, 2, 0, 1)[:, : 3 if stem else None]
    stride = 2 if stem or (depthwise and name[10:13] in STRIDED_BLOCKS) else 1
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


def images(count: int, width: int, height: int) -> Tensor:
    return torch.randint(256, (count, height, width, 3), dtype=torch.uint8)


def time_cpu(network: Network) -> dict[str, float]:
    import onnxruntime

    torch.set_num_threads(2)
    rgb, options = images(1, 481, 321), onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    times = {"PyTorch": median_ms(15, lambda: network(rgb))}
    if (dinov2 := network.dinov2) is not None:
        pixels = torch.randn(1, 3, 322, 476)
        times["PyTorch, trunk alone"] = median_ms(15, lambda: dinov2(pixels))
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        torch.onnx.export(network, (rgb,), file.name, input_names=["rgb"], dynamo=False)
        session = onnxruntime.InferenceSession(file.name, options)
    times["ONNX Runtime"] = median_ms(15, lambda: session.run(None, {"rgb": rgb.numpy()}))
    return times


def time_cuda(network: Network) -> dict[str, float]:
    def there_and_back(rgb: Tensor) -> list[Tensor]:
        return [output.cpu() for output in network(rgb.cuda())]

    torch.backends.cudnn.benchmark = True
    times = {}
    for precision, dtype in (("f32", torch.float32), ("f16", torch.float16)):
        network.to("cuda", dtype)
        for width, height in ((481, 321), (1920, 1080)):
            for batch in (1, 16):
                runs = 3 if batch * width > 2000 else 15
                times[f"{precision} {width}×{height} {batch}"] = median_ms(
                    runs, partial(there_and_back, images(batch, width, height))
                )
    return times


def main(task: str, *arguments: str) -> None:
    torch.manual_seed(0)
    if task == "random-trunk":
        from safetensors.torch import save_file

        save_file(Dinov2Model(DINOV2).state_dict(), f"{arguments[0]}/model.safetensors")
        print("null")
        return
    with torch.no_grad():
        print(json.dumps((time_cuda if task == "cuda" else time_cpu)(Network(*arguments))))


if __name__ == "__main__":
    main(*sys.argv[1:])
