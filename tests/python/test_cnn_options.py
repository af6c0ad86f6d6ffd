"""Every keyword of the convolutional estimators changes the result or is refused, and the command line has no more."""

import numpy as np
import pytest
from command_line import options_of, parameters_of

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore::tandem.DataWarning")


def test_every_keyword_counts(tmp_path, capsys, rng):
    rows, labels = rng.normal(size=(24, 18)), np.arange(24) % 2
    rows[:, 4] += 2 * labels
    usual = {"net": "conv(2,kernel=2) tanh dense(2)", "input_shape": (3, 3, 2), "C": 10, "max_iter": 8, "device": "cpu"}

    def result(fits=1, **options):
        model = tandem.CNNClassifier(**{**usual, **options})
        for _ in range(fits):
            model.fit(rows, labels)
        return model.predict_proba(rows).tolist(), model.n_iter_, capsys.readouterr().out, sorted(tmp_path.iterdir())

    sgd, adam, free = {"solver": "sgd", "batch_size": 8}, {"solver": "adam"}, {"C": None}
    held_out = {"early_stopping": True, "validation_fraction": 0.3}
    # Another value, and what it needs besides.
    others = {
        "net": ("conv(3,kernel=2) dense(2)", {}), "input_shape": ((2, 3, 3), {}), "pixel_order": ("chw", {}),
        "solver": ("lbfgs", {}), "effort": ("quick", {**free, "max_iter": None}), "C": (1, {}), "l2": (0.5, free),
        "loss": ("cross_entropy", {}),
        "huber_delta": (0.1, {"loss": "huber"}), "initializer": ("range", {}), "restarts": (5, {}),
        "batch_size": (5, sgd), "learning_rate_init": (0.1, sgd), "momentum": (0.5, sgd), "decay": (1, sgd),
        "shuffle": (False, sgd), "learning_rate": ("invscaling", sgd), "nesterovs_momentum": (True, sgd),
        "power_t": (0.1, {**sgd, "learning_rate": "invscaling"}), "beta_1": (0.5, adam), "beta_2": (0.5, adam),
        "epsilon": (0.5, adam), "anneal": (True, adam), "newton": ({"damping": 9}, {}), "shift": (1, {}),
        "flip": (True, {}), "class_weight": ({0: 3}, {}), "warm_start": (True, {"fits": 2}),
        "callback": (lambda now: False, {}), "max_iter": (2, {}), "max_fun": (2, {"solver": "lbfgs"}),
        "tol": (9, {"solver": "lbfgs"}), "target_loss": (9, {}), "max_seconds": (0, {}),
        "stagnation": (1, {**sgd, "learning_rate_init": 0.2, "max_iter": 99}), "early_stopping": (True, {}),
        "validation_fraction": (0.5, held_out), "n_iter_no_change": (1, held_out), "scale": ("none", {}),
        "random_state": (1, {}), "verbose": (True, {}), "dtype": ("float64", {}), "checkpoint": (tmp_path / "c", {}),
    }  # fmt: skip
    refused = {"resume": tmp_path / "absent", "device": "abacus", "memory_limit": 1, "tf32": True, "missing": "fill"}
    refused |= {"checkpoint_seconds": 1, "tuning": {"rows_per_launch": 8}}
    assert parameters_of(tandem.CNNClassifier) == parameters_of(tandem.CNNRegressor) == {*others, *refused}
    for name, (value, needs) in others.items():
        assert result(**needs) != result(**{**needs, name: value}), name
    for name in ("batch_size", "learning_rate_init", "momentum", "decay"):
        with pytest.raises(ValueError, match="not newton"):
            result(solver="newton", **{name: others[name][0]})
    for name, value in [*refused.items(), ("newton", {"seed": 1}), ("flip", "yes"), ("l2", 1)]:
        with pytest.raises((ValueError, MemoryError, tandem.DeviceError)):
            result(**{name: value})


def test_every_option_of_the_command_for_images_is_in_python():
    renamed = {
        "-C": "C", "--net-file": "net", "--shape": "input_shape", "--seed": "random_state", "--start": "warm_start",
        "--iterations": "max_iter", "--time-limit": "max_seconds", "--patience": "n_iter_no_change",
        "--tolerance": "tol", "--max-evaluations": "max_fun", "--learning-rate": "learning_rate_init",
        "--nesterov": "nesterovs_momentum", "--schedule": "learning_rate", "--power": "power_t", "--beta1": "beta_1",
        "--beta2": "beta_2", "--class-weights": "class_weight", "--no-flip": "flip", "--no-tf32": "tf32",
        "--validation": "X_val", "--validation-labels": "y_val", "--weights": "sample_weight", "--quiet": "verbose",
    }  # fmt: skip
    options = tandem._core.TrainOptions()
    in_python = {*parameters_of(tandem.CNNClassifier), *parameters_of(tandem.CNNClassifier.fit)}
    in_python |= {*dir(options.newton), *dir(options.compute.tuning)}
    lacking = {name for name in options_of("train") if renamed.get(name, name[2:].replace("-", "_")) not in in_python}
    for_tables = {"--hidden", "--activation", "--ensemble", "--bayesian", "--gradients", "--validation-scores"}
    # Python has readers, scores, profiles and set_thread_limit for these, and the estimator's class is the task.
    outside_the_fit = {"--target", "--labels", "--task", "--method", "--test", "--test-labels", "--folds"}
    outside_the_fit |= {"--log", "--neighbor-weights"}
    assert lacking - options_of("neighbors") == for_tables | outside_the_fit
