"""Fits the test functions by the default regression and by a Gaussian process, and draws their errors against the rows.

An error is the root mean square on 2,000 new rows, over their deviation. Each figure is the median over the seeds, of
which each draws another design.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from functions import RANGES, Array, Function, gradients_of, sample
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import tandem

FUNCTIONS = {function.__name__: function for function in RANGES}
PROCESS, TANDEM, WITH_GRADIENTS = CONTENDERS = "process", "tandem", "gradients"
STYLES = {
    PROCESS: {"label": "Gaussian process", "color": "grey"},
    TANDEM: {"label": "Tandem", "color": "C0"},
    WITH_GRADIENTS: {"label": "Tandem with derivatives", "color": "C1"},
}
MOST_PROCESS_ROWS = 5000  # Its memory grows with the square of the rows.


def predict_by_process(x: Array, y: Array, new: Array) -> Array:
    """A length for each input, by the marginal likelihood of up to 500 rows, from the best of three starts."""
    x, new = ((rows - x.mean(0)) / x.std(0) for rows in (x, new))
    starts = [1.0 * RBF([length] * x.shape[1]) + WhiteKernel(1e-2, (1e-10, 1)) for length in (3, 0.7, 0.05)]
    fits = [GaussianProcessRegressor(start, normalize_y=True).fit(x[:500], y[:500]) for start in starts]
    kernel = max(fits, key=lambda fit: fit.log_marginal_likelihood_value_).kernel_
    whole = GaussianProcessRegressor(kernel, alpha=1e-13 * kernel.diag(x[:1])[0], normalize_y=True, optimizer=None)
    return np.asarray(whole.fit(x, y).predict(new))


def measure(contender: str, function: Function, rows: int, seed: int, options: argparse.Namespace) -> dict[str, float]:
    x, y = sample(function, RANGES[function], rows, 2 * seed)
    new, truth = sample(function, RANGES[function], 2000, 2 * seed + 1)
    gradients = gradients_of(function, x) if contender == WITH_GRADIENTS else None
    start = time.perf_counter()
    if contender == PROCESS:
        found = predict_by_process(x, y, new)
    else:
        model = tandem.MLPRegressor(effort=options.effort, device=options.device, random_state=seed)
        found = model.fit(x, y, gradients=gradients).predict(new)
    seconds = time.perf_counter() - start
    return {"error": np.sqrt(np.mean((found - truth) ** 2) / truth.var(0).mean()), "seconds": seconds}


def draw(errors: pd.DataFrame, picture: Path) -> None:
    """`errors` has a column for each function, and a line for each contender and count of rows."""
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    figure, panels = plt.subplots(2, 4, figsize=(9, 4.8), sharex=True, sharey=True, layout="constrained")
    for axes, name in zip(panels.flat, errors, strict=False):
        for contender, own in errors[name].groupby("contender"):
            axes.loglog(own.droplevel("contender"), "o-", markersize=3, **STYLES[contender])
        axes.set_title(name, fontsize="medium")
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    figure.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    figure.supxlabel("training rows", fontsize="medium")
    figure.supylabel("error on new rows, over their deviation", fontsize="medium")
    figure.savefig(picture, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS))
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 300, 2000, 20000])
    parser.add_argument("--contenders", nargs="+", choices=CONTENDERS, default=[PROCESS, TANDEM])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--effort", default="standard")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--results", type=Path, help="a CSV file of fits, which are not run again; new ones are added")
    parser.add_argument("--picture", type=Path)
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    keys = ["contender", "rows", "function", "seed"]
    fits = pd.read_csv(options.results).to_dict("records") if options.results and options.results.exists() else []
    done = {tuple(fit[key] for key in keys) for fit in fits}
    for run in pd.MultiIndex.from_product([options.contenders, options.rows, options.functions, range(options.seeds)]):
        contender, rows, name, seed = run
        if run in done or (contender == PROCESS and rows > MOST_PROCESS_ROWS):
            continue
        fits.append(dict(zip(keys, run, strict=True)) | measure(contender, FUNCTIONS[name], rows, seed, options))
        if options.results:
            pd.DataFrame(fits).to_csv(options.results, index=False)

    medians = pd.DataFrame(fits).groupby(keys[:3]).median().unstack()
    errors = medians["error"].reindex(columns=options.functions)
    errors["geometric mean"] = np.exp(np.log(errors).mean(axis=1))
    print(errors.to_string(float_format="{:.1e}".format), end="\n\nSeconds\n")
    print(medians["seconds"].reindex(columns=options.functions).to_string(float_format="{:.2f}".format))
    if options.picture:
        draw(errors, options.picture)


if __name__ == "__main__":
    main()
