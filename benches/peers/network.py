"""Times the genseg model in FOLDER in PyTorch and in ONNX Runtime.

network.py cpu|training|cuda FOLDER TRUNK_FOLDER
"""

import io
import json
import sys
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from network_graph import Network, ResNetMaps
from timing import median_ms
from torch import Tensor, nn

# As in our default recipe.
CROPS, CROP_SIDE, SEGMENTS = 4, 256, 32


def images(count: int, width: int, height: int) -> Tensor:
    return torch.randint(256, (count, height, width, 3), dtype=torch.uint8)


def exported(module: nn.Module, x: Tensor) -> bytes:
    graph = io.BytesIO()
    torch.onnx.export(module, (x,), graph, input_names=["x"], dynamo=False)  # type: ignore[arg-type]
    return graph.getvalue()


def open_session(graph: bytes, threads: int) -> Any:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    return onnxruntime.InferenceSession(graph, options)


def time_onnx(graph: bytes, x: Tensor, runs: int) -> float:
    session = open_session(graph, 2)
    return median_ms(runs, lambda: session.run(None, {"x": x.numpy()}))


def time_trunk(network: Network, folder: Path) -> tuple[str, float] | None:
    """The peer and its milliseconds for the frozen trunk, if any. Leaves PyTorch's outputs in the folder."""
    rgb = torch.from_numpy(np.fromfile(folder / "rgb", np.uint8).reshape(1, 321, 481, 3))
    for index, output in enumerate(network.forward(rgb)):
        output[0].numpy().tofile(folder / f"output{index}")
    if network.trunk is None:
        return None
    if network.is_repnet:
        pixels = torch.randn(1, 3, 321, 481)
        return "ONNX Runtime", time_onnx(exported(ResNetMaps(network.trunk).eval(), pixels), pixels, 9)
    return "PyTorch", median_ms(9, partial(network.trunk, torch.randn(1, 3, 322, 476)))


def time_training(network: Network) -> float:
    """A step with our losses and optimiser, on a batch that is ready."""
    weights = list(network.layers.requires_grad_().parameters())
    optimiser = torch.optim.AdamW(weights, lr=1e-6)
    rgb, yes = images(CROPS, CROP_SIDE, CROP_SIDE), torch.rand(CROPS, 8, CROP_SIDE // 2, CROP_SIDE // 2)
    members = torch.rand(CROPS, (CROP_SIDE // 4) ** 2, SEGMENTS).softmax(2)

    def step() -> None:
        embedding, maps = network.raw_outputs(rgb)
        cells = embedding.flatten(2).mT
        means = members.mT @ cells / members.sum(1)[:, :, None]
        logits = 2 * cells @ means.mT - means.square().sum(2)[:, None]
        loss = F.binary_cross_entropy_with_logits(maps, yes) - (logits.log_softmax(2) * members).sum(2).mean()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(weights, 1.0)
        optimiser.step()

    return median_ms(9, step)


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


def main(task: str, folder: str, trunk_folder: str) -> None:
    torch.manual_seed(0)
    network = Network(f"{folder}/network", trunk_folder)
    torch.set_grad_enabled(task == "training")
    if task == "cuda":
        print(json.dumps(time_cuda(network)))
    else:
        torch.set_num_threads(2)
        print(json.dumps(time_training(network) if task == "training" else time_trunk(network, Path(folder))))


if __name__ == "__main__":
    main(*sys.argv[1:])
