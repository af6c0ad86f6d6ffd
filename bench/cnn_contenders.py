"""What the benchmark times on convolutional networks.

Each takes the problem and a setting, and returns the jobs by name. A job returns a number that contenders must agree
on: the length of the product or of the gradient. They draw different batches, so an epoch returns its weights' length.
"""

import os
from collections.abc import Callable
from typing import Any

import numpy as np
from contenders import Contender, placement, replayed
from workloads import CURVATURE_SHARE, ImageProblem

Jobs = dict[str, Callable[[], Callable[[], float]]]
BATCH, RATE = 128, 1e-4


def tandem_jobs(problem: ImageProblem, setting: str) -> Jobs:
    import tandem

    network = tandem.Network(problem.preset, problem.images.shape[1:], **placement(setting))
    network.parameters = start = np.concatenate([part.ravel() for part in problem.weights])

    def length(vector: Any) -> float:
        return float(np.sqrt(np.einsum("i,i", vector, vector)))  # BLAS would wake its threads.

    def product() -> Callable[[], float]:
        rows = len(problem.images) // CURVATURE_SHARE
        sample = tandem.Objective(network, problem.images[:rows], problem.targets[:rows])
        direction = tandem.Matrix(start, network.device)
        return lambda: length(sample.gauss_newton(direction))

    def gradient() -> Callable[[], float]:
        objective = tandem.Objective(network, problem.images, problem.targets)
        return lambda: length(objective.gradient())

    def epoch() -> Callable[[], float]:
        objective = tandem.Objective(network, problem.images, problem.targets)

        def run() -> float:
            network.parameters = start
            tandem.minimize(objective, "sgd", max_iterations=1, learning_rate=RATE, batch_size=BATCH, loss_rows=BATCH)
            return length(network.parameters)

        return run

    return {"product": product, "gradient": gradient, "epoch": epoch}


def torch_jobs(problem: ImageProblem, setting: str) -> Jobs:
    """Channels come last. The product keeps its forward pass, and on a GPU an SGD step is replayed as a graph."""
    import torch

    functional = torch.nn.functional
    device, _, tf32 = setting.partition(" ")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = bool(tf32)
    torch.backends.cudnn.benchmark = True
    images, targets, *start = (
        torch.from_numpy(array).to(device).movedim(-1, 1 if array.ndim == 4 else -1)
        for array in (problem.images, problem.targets, *problem.weights)
    )
    weights = [part.clone().requires_grad_() for part in start]

    def outputs(values: Any) -> Any:
        for kernel, bias, pools in zip(weights[:-2:2], weights[1:-2:2], problem.pools, strict=True):
            values = functional.conv2d(values, kernel, bias, padding="same")
            values = (functional.max_pool2d(values, 2) if pools else values).relu()
        return functional.linear(values.movedim(1, -1).flatten(1), *weights[-2:])

    def slopes(values: Any, wanted: Any, rows: int) -> Any:
        return torch.autograd.grad((outputs(values) - wanted).square().sum() / rows, weights)

    def length(parts: Any) -> float:
        return float(torch.cat([part.detach().flatten() for part in parts]).norm())

    def product() -> Callable[[], float]:
        kept = outputs(images[: len(images) // CURVATURE_SHARE])
        cotangent = torch.zeros_like(kept, requires_grad=True)
        pulled = torch.autograd.grad(kept, weights, cotangent, create_graph=True)

        def run() -> float:
            (pushed,) = torch.autograd.grad(pulled, cotangent, start, retain_graph=True)
            return length(torch.autograd.grad(kept, weights, pushed * (2 / len(kept)), retain_graph=True))

        return run

    def gradient() -> float:
        size = 250 if device == "cpu" else 6000
        blocks = [slopes(*block, len(images)) for block in zip(images.split(size), targets.split(size), strict=True)]
        return length(sum(parts) for parts in zip(*blocks, strict=True))

    def epoch() -> Callable[[], float]:
        def descend() -> None:
            changes = slopes(images[:BATCH], targets[:BATCH], BATCH)
            with torch.no_grad():
                torch._foreach_add_(weights, changes, alpha=-RATE)

        step = replayed(descend, device)

        def run() -> float:
            with torch.no_grad():
                torch._foreach_copy_(weights, start)
            for _ in range(len(images) // BATCH):
                step()
            return length(weights)

        return run

    return {"product": product, "gradient": lambda: gradient, "epoch": epoch}


def jax_jobs(problem: ImageProblem, setting: str) -> Jobs:
    """Each loop is compiled whole, and the product keeps its forward pass."""
    platform, precision = setting.split()
    os.environ.update(JAX_PLATFORMS=platform, XLA_PYTHON_CLIENT_PREALLOCATE="false")
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_default_matmul_precision", precision)
    images, targets, start = jax.device_put((problem.images, problem.targets, problem.weights))

    def outputs(weights: Any, values: Any) -> Any:
        for kernel, bias, pools in zip(weights[:-2:2], weights[1:-2:2], problem.pools, strict=True):
            sums = jax.lax.conv_general_dilated(values, kernel, (1, 1), "SAME", None, None, ("NHWC", "OHWI", "NHWC"))
            values = jax.nn.relu(sums + bias)
            if pools:
                values = jax.lax.reduce_window(values, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return values.reshape(len(values), -1) @ weights[-2].T + weights[-1]

    slopes = jax.grad(lambda weights, x, y: jnp.square(outputs(weights, x) - y).sum() / len(x))

    def length(parts: Any) -> Any:
        return jnp.sqrt(sum(jnp.square(part).sum() for part in parts))

    def product() -> Callable[[], float]:
        rows = len(images) // CURVATURE_SHARE
        _, push = jax.linearize(lambda weights: outputs(weights, images[:rows]), start)
        compiled = jax.jit(lambda push, v: length(jax.linear_transpose(push, v)(push(v) * (2 / rows))[0]))
        return lambda: float(compiled(push, start))

    def over_batches(size: int, first: Any, update: Callable[..., Any]) -> Callable[[], float]:
        batches = [
            array[: len(array) // size * size].reshape(-1, size, *array.shape[1:]) for array in (images, targets)
        ]
        scan = jax.jit(lambda *given: length(jax.lax.scan(lambda held, xy: (update(held, *xy), None), *given)[0]))
        return lambda: float(scan(first, batches))

    def gradient() -> Callable[[], float]:
        def add(total: Any, x: Any, y: Any) -> Any:
            return jax.tree.map(lambda held, part: held + part / 10, total, slopes(start, x, y))

        return over_batches(len(images) // 10, jax.tree.map(jnp.zeros_like, start), add)

    def descend(weights: Any, x: Any, y: Any) -> Any:
        return jax.tree.map(lambda weight, slope: weight - RATE * slope, weights, slopes(weights, x, y))

    return {"product": product, "gradient": gradient, "epoch": lambda: over_batches(BATCH, start, descend)}


CONVOLVERS = (
    Contender("Tandem", "tandem", tandem_jobs, ("cpu",)),
    Contender("PyTorch", "torch", torch_jobs, ("cpu",)),
    Contender("JAX", "jax", jax_jobs, ("cpu highest",)),
    Contender("Tandem", "tandem", tandem_jobs, ("cuda",), on_gpu=True),
    Contender("Tandem, TF32", "tandem", tandem_jobs, ("cuda tf32",), on_gpu=True),
    Contender("Tandem, plain CUDA", "tandem", tandem_jobs, ("cuda plain",), on_gpu=True),
    Contender("Tandem, OpenCL", "tandem", tandem_jobs, ("opencl",), on_gpu=True),
    Contender("JAX", "jax", jax_jobs, ("cuda highest",), on_gpu=True),
    Contender("JAX, TF32", "jax", jax_jobs, ("cuda tensorfloat32",), on_gpu=True),
    Contender("PyTorch", "torch", torch_jobs, ("cuda",), on_gpu=True),
    Contender("PyTorch, TF32", "torch", torch_jobs, ("cuda tf32",), on_gpu=True),
)
