"""Plots test accuracy against time on Fashion-MNIST, for the default and for CNN_4layers by Newton-CG, SGD and Adam."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import tandem

DATA = Path("/usr/share/datasets/fashion-mnist")
TEST_IMAGES = 2000  # The time to score them after each iteration counts too.
SHARES = (1 / 8, 1 / 2, 1)  # Of the time.
TUNED = "--loss cross_entropy -C 0.3 "
RUNS = {  # name: (colour, line, options)
    "Newton-CG, simpleNN's defaults": ("C0", ":", "--solver newton"),
    "Newton-CG": ("C0", "-", TUNED + "--solver newton"),
    "Newton-CG, growing sample": ("C0", "--", TUNED + "--solver newton --gradient-rows 1000 --gradient-growth 1.15"),
    **{
        f"{name} at {rate}": (colour, line, f"{TUNED} --solver {solver} --learning-rate {rate}")
        for name, colour, solver, rates in (
            ("SGD", "C1", "sgd --momentum 0.9", (0.001, 0.01, 0.1)),
            ("Adam", "C2", "adam", (0.0001, 0.001, 0.01)),
        )
        for line, rate in zip((":", "-", "--"), rates, strict=True)
    },
}


def run_tandem(command: str, folder: str) -> str:
    words = [sys.executable, "-m", "tandem", *command.split()]
    return subprocess.run(words, cwd=folder, check=True, capture_output=True, text=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--seconds", type=float, default=40)
    options = parser.parse_args()

    plt.rcParams["svg.fonttype"] = "none"
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    with tempfile.TemporaryDirectory() as folder:
        for name, file in (("x", "t10k-images-idx3-ubyte.gz"), ("y", "t10k-labels-idx1-ubyte.gz")):
            np.save(f"{folder}/{name}.npy", tandem.read_array(DATA / file)[:TEST_IMAGES])
        training = (
            f"train {DATA}/train-images-idx3-ubyte.gz --labels {DATA}/train-labels-idx1-ubyte.gz "
            f"--rows 0:{options.images} --device {options.device} -o model"
        )
        # The default fits its schedule to the limit, so each limit is a training of its own.
        testing = "--shape 28,28 --test x.npy --test-labels y.npy --json"
        ends = [
            json.loads(run_tandem(f"{training} {testing} --time-limit {share * options.seconds}", folder))
            for share in SHARES
        ]
        accuracies = [100 * end["test_accuracy"] for end in ends]
        axes.plot([end["seconds"] for end in ends], accuracies, "o-", color="black", label="The default")
        print(f"| The default | {' | '.join(f'{value:.1f}' for value in accuracies)} |", flush=True)
        for name, (colour, line, own) in RUNS.items():
            run_tandem(
                f"{training} --net CNN_4layers --validation x.npy --validation-labels y.npy --iterations 100000 "
                f"--time-limit {options.seconds} --log log.csv {own}",
                folder,
            )
            log = np.genfromtxt(f"{folder}/log.csv", delimiter=",", names=True)
            seconds, accuracy = log["seconds"], 100 * log["validation_accuracy"]
            axes.plot(seconds, accuracy, line, color=colour, label=name)
            best = (accuracy[seconds <= share * options.seconds].max() for share in SHARES)
            print(f"| {name} | {' | '.join(f'{value:.1f}' for value in best)} |", flush=True)
    axes.set(xlabel="seconds", ylabel="test accuracy, %", xlim=(0, options.seconds), ylim=(70, 93))
    axes.legend(ncols=2, loc="lower right", fontsize="small")
    figure.savefig(options.picture, metadata={"Date": None})


if __name__ == "__main__":
    main()
