"""Scores and times the default training on images, beside its peers, and prints a table for docs/images.md."""

import argparse
import importlib.util
import re
import statistics
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from image_problems import Problem, demo_digits, fashion_mnist, letters, peaks
from measure import timed

import tandem

Maker = Callable[[int], Any]  # An estimator for a seed.
EFFORTS = {"quick": (16, 4), "standard": (32, 10), "thorough": (64, 24)}  # With the width and the epochs of each.


def runs(options: argparse.Namespace) -> Iterator[tuple[str, Problem, Maker]]:
    def ours(kind: Any = tandem.CNNClassifier, **parameters: Any) -> Maker:
        return lambda seed: kind(device=options.device, random_state=seed, **parameters)

    clothes = fashion_mnist(options.fashion)
    for effort, (width, epochs) in EFFORTS.items():
        yield f"Fashion-MNIST, {effort}", clothes, ours(effort=effort)
        if importlib.util.find_spec("torch"):
            from image_peer import TorchClassifier

            yield f"PyTorch, as {effort}", clothes, partial(TorchClassifier, width, epochs, options.device)
    yield "Fashion-MNIST, standard without TF32", clothes, ours(tf32=False)
    few = clothes.first(5000)
    yield "5,000 of Fashion-MNIST", few, ours()
    flat = few._replace(x=few.x.reshape(len(few.x), -1), test_x=few.test_x.reshape(len(few.test_x), -1))
    yield "5,000 by the dense default", flat, ours(tandem.MLPClassifier, scale="image")
    if options.digits:
        yield "simpleNN's digits", demo_digits(options.digits), ours()
    yield "800 peaks", peaks(), ours()
    yield "800 letters", letters(), ours()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--fashion", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--digits", type=Path, help="the folder of simpleNN's mnist-demo.mat")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--only", default="", metavar="REGEX", help="only the runs whose names match")
    options = parser.parse_args()
    print("| Run | Mean accuracy, % | Each seed | Median time |\n|---|--:|---|--:|")
    for name, problem, make in runs(options):
        if not re.search(options.only, name):
            continue
        if options.device != "cpu":
            make(0).fit(problem.x, problem.y)  # Compiles the kernels.
        fits = [timed(partial(make(seed).fit, problem.x, problem.y)) for seed in range(options.seeds)]
        scores = [100 * model.score(problem.test_x, problem.test_y) for _, model in fits]
        each, seconds = ", ".join(f"{score:.2f}" for score in scores), statistics.median(own for own, _ in fits)
        print(f"| {name} | {statistics.mean(scores):.2f} | {each} | {seconds:.2f} s |", flush=True)


if __name__ == "__main__":
    main()
