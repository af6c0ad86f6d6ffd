"""One iteration of Levenberg-Marquardt in float64. Each contender returns the loss after its step."""

from collections.abc import Callable
from typing import Any

import numpy as np
from contenders import Contender, placement
from workloads import Array

DAMPING = 1.0  # Enough for the first step to be accepted.


def tandem_step(inputs: Array, targets: Array, weights: list[Array], setting: str) -> Callable[[], float]:
    import tandem

    text = " ".join(f"dense({len(bias)}) tanh" for bias in weights[1::2])
    network = tandem.Network(text, inputs.shape[1], dtype="float64", **placement(setting))
    objective = tandem.Objective(network, inputs, targets)
    start = tandem.Matrix(np.concatenate([part.T.ravel() for part in weights]).astype(np.float64), network.device)

    def step() -> float:
        network.parameters = start
        return tandem.minimize(objective, "lm", max_iterations=1, damping=DAMPING).final_loss

    return step


def torch_step(inputs: Array, targets: Array, weights: list[Array], device: str) -> Callable[[], float]:
    import torch

    x, y, *start = (torch.from_numpy(array).double().to(device) for array in (inputs, targets, *weights))

    def outputs(parts: Any, values: Any) -> Any:
        for matrix, bias in zip(parts[::2], parts[1::2], strict=True):
            values = torch.tanh(values @ matrix + bias)
        return values[..., 0]

    def step() -> float:
        slopes, z = torch.func.vmap(torch.func.grad_and_value(outputs), (None, 0))(start, x)
        jacobian = torch.cat([slope.flatten(1) for slope in slopes], 1)
        system = jacobian.T @ jacobian
        system.diagonal().add_(DAMPING * len(x) / 2)
        change = torch.cholesky_solve(jacobian.T @ (y - z[:, None]), torch.linalg.cholesky(system))
        pieces = change.split([part.numel() for part in start])
        moved = [part + piece.view_as(part) for part, piece in zip(start, pieces, strict=True)]
        return float((outputs(moved, x) - y[:, 0]).square().mean())

    return step


LM_STEPPERS = (
    Contender("Tandem", "tandem", tandem_step, ("cpu",)),
    Contender("PyTorch", "torch", torch_step, ("cpu",)),
    Contender("Tandem", "tandem", tandem_step, ("cuda",), on_gpu=True),
    Contender("Tandem, plain CUDA", "tandem", tandem_step, ("cuda plain",), on_gpu=True),
    Contender("Tandem, OpenCL", "tandem", tandem_step, ("opencl",), on_gpu=True),
    Contender("PyTorch", "torch", torch_step, ("cuda",), on_gpu=True),
)
