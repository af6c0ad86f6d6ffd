"""The default's network and schedule in PyTorch, with shifts and flips, as a peer for bench/images.py."""

from typing import Any

import numpy as np
import torch
from image_problems import Array
from torch import nn

BATCH = 256


class TorchClassifier:
    """On a GPU it computes in bfloat16, and replays each step as a CUDA graph."""

    def __init__(self, width: int, epochs: int, device: str, seed: int) -> None:
        torch.manual_seed(seed)
        torch.backends.cudnn.benchmark = True
        layers: list[nn.Module] = []
        for channels, filters in ((1, width), (width, 2 * width), (2 * width, 2 * width)):
            layers += [nn.Conv2d(channels, filters, 3, padding=1, bias=False), nn.MaxPool2d(2)]
            layers += [nn.BatchNorm2d(filters), nn.GELU(), nn.Conv2d(filters, filters, 3, padding=1, bias=False)]
            layers += [nn.BatchNorm2d(filters), nn.GELU()]
        self.network = nn.Sequential(*layers, nn.MaxPool2d(3), nn.Flatten(), nn.Linear(2 * width, 10))
        self.network.to(device).to(memory_format=torch.channels_last)
        self.epochs, self.device, self.is_gpu = epochs, device, device != "cpu"

    def _outputs(self, images: Any) -> Any:
        with torch.autocast("cuda", torch.bfloat16, enabled=self.is_gpu, cache_enabled=False):
            return self.network(((images[:, None] - 73.0) / 90).contiguous(memory_format=torch.channels_last))

    def _changed(self, padded: Any) -> Any:
        """Each image is moved by up to a pixel, and half of them are mirrored."""
        span = torch.arange(padded.shape[1] - 2, device=self.device)
        rows, cols = span + torch.randint(3, (2, BATCH, 1), device=self.device)
        cols = torch.where(torch.rand(BATCH, 1, device=self.device) < 0.5, cols, cols.flip(1))
        return padded[torch.arange(BATCH, device=self.device)[:, None, None], rows[:, :, None], cols[:, None]]

    def fit(self, x: Array, y: Array) -> "TorchClassifier":
        images = torch.as_tensor(np.pad(x, ((0, 0), (1, 1), (1, 1)), "edge"), device=self.device)
        labels = torch.as_tensor(y, device=self.device)
        rows, rate = torch.arange(BATCH, device=self.device), torch.zeros((), device=self.device)
        optimizer = torch.optim.AdamW(
            self.network.parameters(), rate, (0.9, 0.99), weight_decay=0.1, fused=True, capturable=self.is_gpu
        )

        def step() -> None:
            optimizer.zero_grad()
            outputs = self._outputs(self._changed(images[rows]))
            nn.functional.cross_entropy(outputs.float(), labels[rows], label_smoothing=0.1).backward()
            optimizer.step()

        run = step
        if self.is_gpu:
            with torch.cuda.stream(torch.cuda.Stream()):  # A capture needs a first step on a stream of its own.
                torch.cuda.synchronize()
                step()
            with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
                step()
            run = graph.replay
        batches = len(x) // BATCH
        for number in range(steps := self.epochs * batches):
            if number % batches == 0:
                order = torch.randperm(len(x), device=self.device)
            rows.copy_(order[number % batches * BATCH :][:BATCH])
            rate.fill_(0.008 * min((number + 0.5) / steps / 0.1, (1 - (number + 0.5) / steps) / 0.9))
            run()
        rate.item()  # Waits for the device.
        return self

    def score(self, x: Array, y: Array) -> float:
        self.network.eval().requires_grad_(False)
        blocks = torch.as_tensor(x, device=self.device).split(1000)
        return float(np.mean(torch.cat([self._outputs(block).argmax(1) for block in blocks]).cpu().numpy() == y))
