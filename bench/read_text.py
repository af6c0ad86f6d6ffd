"""Times reading a large table of numbers from text, beside pyarrow, each in a fresh process."""

import argparse
import importlib
import tempfile
from pathlib import Path

import numpy as np
from measure import Measurement, measure_job
from run import duration, isolated, size

COLUMNS = 20


def measure_reading(package: str, path: Path) -> Measurement:
    module = importlib.import_module(package)
    if package == "tandem":
        read = module.read_array
        return measure_job(lambda: lambda: float(read(path)[-1, -1]), "last value")
    return measure_job(lambda: lambda: float(module.read_csv(path)[-1][-1].as_py()), "last value")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1)
    wanted = parser.parse_args().gigabytes * 1e9
    block = np.random.default_rng(0).normal(0, 100, (20_000, COLUMNS))
    print("| Digits | Reader | Time | Peak memory | Result |\n|--:|---|--:|--:|--:|")
    for digits in (7, 17):
        text = "".join(",".join(f"{value:.{digits}g}" for value in row) + "\n" for row in block)
        repeats = max(1, round(wanted / len(text)))
        with tempfile.NamedTemporaryFile("w") as file:
            file.writelines([",".join(f"c{col}" for col in range(COLUMNS)) + "\n", *[text] * repeats])
            file.flush()
            runs = {
                package: isolated(measure_reading, package, Path(file.name)) for package in ("tandem", "pyarrow.csv")
            }
        assert len({run.value for run in runs.values()}) == 1
        for package, run in runs.items():
            cells = (str(digits), package, duration(run.seconds), size(run.peak_bytes), size(block.nbytes * repeats))
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
