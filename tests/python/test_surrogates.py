"""The default regression on precise data: what it tries, known derivatives, and awkward designs."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from command_line import on_ranks, refusal, run
from exported import call_interval, call_jacobian, compile_c, run_onnx
from numpy.testing import assert_allclose, assert_array_equal

import tandem


def design(rows, seed=0, columns=3):
    return np.random.default_rng(seed).uniform(-1, 1, (rows, columns))


def hills(x):
    return np.sin(2 * x[:, 0]) * np.cos(x[:, 1]) + x[:, 0] * x[:, 2]


def hills_slopes(x):
    a, b, c = x.T
    return np.column_stack([2 * np.cos(2 * a) * np.cos(b) + c, -np.sin(2 * a) * np.sin(b), a])


X, NEW = design(300), design(1000, 1)
FEW = X[:60]


def fit(x, y, parameters=None, **arguments):
    return tandem.MLPRegressor(**{"effort": "quick", "device": "cpu", **(parameters or {})}).fit(x, y, **arguments)


def error(model, function=hills, x=NEW):
    truth = function(x)
    return np.sqrt(np.mean((model.predict(x) - truth) ** 2) / truth.var(0).mean())


def held_out_error(model):
    return np.sqrt(1 - model.held_out_["score"])


def coverage(model, function=hills, x=NEW):
    low, high = model.predict_interval(x)
    return np.mean((low <= function(x)) & (function(x) <= high))


def described(model, folder):
    model.save(folder / "m.tandem")
    return json.loads(run(folder, "inspect m.tandem --json").stdout)


@pytest.fixture(scope="module")
def model():
    return fit(X, hills(X))


def test_precise_data_get_many_digits_and_intervals_that_hold(model):
    assert error(model) < 1e-4
    assert_allclose(model.derivatives(NEW / 2).reshape(-1, 3), hills_slopes(NEW / 2), atol=1e-3)
    low, high = model.predict_interval(NEW)
    assert 0.85 < coverage(model) < 0.96
    assert np.median(high - low) < 1e-4
    assert_array_equal(model.spread(NEW), model.predict(NEW, return_std=True)[1])


def test_more_rows_give_a_better_model(model):
    more = design(3000, 2)
    assert error(fit(more, hills(more))) < error(model) / 10 < error(fit(FEW, hills(FEW))) / 100


def test_noisy_data_stay_in_float32(rng, tmp_path):
    x = design(1000)
    assert described(fit(x, np.sign(hills(x)) + rng.normal(0, 0.3, 1000)), tmp_path)["dtype"] == "float32"


def test_a_seed_gives_the_same_bytes_on_any_threads(tmp_path):
    pd.DataFrame(X[:150]).assign(y=np.tanh(9 * hills(X[:150]))).add_prefix("c").to_csv(tmp_path / "t.csv", index=False)
    for threads in (1, 2):
        run(tmp_path, f"train t.csv --target cy --effort quick --device cpu --threads {threads} -o {threads}")
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_it_keeps_its_digits_when_stored_and_exported(model, tmp_path):
    expected = model.predict(NEW)
    model.save(tmp_path / "m.tandem")
    for again in (pickle.loads(pickle.dumps(model)), tandem.load(tmp_path / "m.tandem", device="cpu")):
        assert_array_equal(again.predict(NEW), expected)
    # The units' weights cancel, so another order of their sum moves more than the last digit.
    close = {"rtol": 0, "atol": error(model) / 20}
    model.export(tmp_path / "m.c")
    library = compile_c(tmp_path / "m.c")
    assert_allclose(call_jacobian(library.m_jacobian, NEW, 1)[0][:, 0], expected, **close)
    assert_allclose(call_interval(library.m_interval, NEW, 1, 0.9)[1:, :, 0], model.predict_interval(NEW), **close)
    model.export(tmp_path / "m.onnx", float64=True)
    assert_allclose(run_onnx(tmp_path / "m.onnx", NEW)[0].ravel(), expected, **close)


def decades(x):
    return x[:, 0] ** 1.5 / x[:, 1] * np.exp(np.sin(x[:, 2]))


def over_decades(x):
    return np.column_stack([10 ** (3 * x[:, :2]), x[:, 2]])


def test_logarithms_are_taken_where_they_help(model, tmp_path):
    x, new = over_decades(X), over_decades(NEW)
    fitted = fit(pd.DataFrame(x, columns=list("abc")), pd.Series(decades(x), name="y"))
    assert np.abs(fitted.predict(pd.DataFrame(new, columns=list("abc"))) / decades(new) - 1).max() < 1e-3
    assert described(fitted, tmp_path)["logarithms"] == ["a", "b", "y"]
    assert "logarithms" not in described(fit(X + 1.1, hills(X) + 2), tmp_path)


def test_a_negative_value_among_decades_gives_a_sensible_model():
    x = np.column_stack([8 * X[:, 0], X[:, 1:]])
    y = np.exp(x[:, 0] + np.sin(x[:, 1]))
    y[np.argmin(y)] = -1e-4
    new = NEW * [7.5, 1, 1]
    assert error(fit(x, y), lambda x: np.exp(x[:, 0] + np.sin(x[:, 1])), new) < 0.01


def test_a_sine_of_twenty_cycles():
    def waves(x):
        return np.sin(20 * np.pi * x[:, 0]) * (2 + x[:, 1])

    assert error(fit(X[:, :2], waves(X)), waves, NEW[:, :2]) < 1e-3


def test_many_outputs_and_a_constant_one():
    def lines(x):
        at = np.linspace(-1, 1, 30)
        return np.column_stack([(2 + x[:, 1:2]) * np.exp(-4 * (at - x[:, :1] / 2) ** 2), np.full(len(x), 7.0)])

    fitted = fit(X[:, :2], lines(X))
    assert error(fitted, lines, NEW[:, :2]) < 1e-3
    assert_allclose(fitted.predict(NEW[:, :2])[:, -1], 7, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:.*(constant|same value)")
def test_a_constant_target_is_predicted_with_finite_bars():
    fitted = fit(FEW, np.full(60, 2.5))
    assert_allclose(fitted.predict(NEW), 2.5, atol=1e-6)
    assert_allclose(fitted.predict_interval(NEW / 2), 2.5, atol=1e-3)


def test_a_step_is_followed_without_ringing():
    def step(x):
        return (x[:, 0] > 0.2) + x[:, 1] / 2

    fitted = fit(X, step(X))
    away = NEW[np.abs(NEW[:, 0] - 0.2) > 0.1]
    assert np.abs(fitted.predict(away) - step(away)).max() < 0.1
    assert coverage(fitted, step) > 0.83


def test_repeated_rows_neither_spoil_the_model_nor_flatter_its_bars():
    x = np.tile(X[:100], (3, 1))
    fitted = fit(x, hills(x))
    assert error(fitted) < 3 * error(fit(X[:100], hills(X[:100])))
    assert coverage(fitted) > 0.8


def grid(levels, columns=3):
    return np.stack(np.meshgrid(*[np.linspace(-1, 1, levels)] * columns), -1).reshape(-1, columns)


@pytest.mark.parametrize(
    "x",
    [
        grid(5),
        grid(8),
        grid(5) + design(125) / 1000,
        np.column_stack([np.resize([-1, -0.3, 0.4, 1], 200), X[:200, 1:]]),
    ],
    ids=["coarse", "fine", "jittered", "in one column"],
)
def test_a_grid_is_judged_between_its_levels(x):
    fitted = fit(x, hills(x))
    assert error(fitted) < min(0.1, 2 * held_out_error(fitted))
    assert coverage(fitted) > 0.8


def idle_last(x):
    return np.sin(2 * x[:, 0]) * np.exp(x[:, 1])


def shells(x):
    return np.cos(2 * (x**2).sum(axis=1))


@pytest.mark.filterwarnings("ignore:the rows lie on a grid")
@pytest.mark.parametrize("dtype", ["auto", "float32"])
@pytest.mark.parametrize(("function", "levels"), [(idle_last, 5), (shells, 6)])
def test_targets_that_repeat_on_a_grid_do_not_pass_for_precision(function, levels, dtype):
    fitted = fit(grid(levels), function(grid(levels)), {"dtype": dtype})
    assert error(fitted, function) < 2 * held_out_error(fitted)
    assert coverage(fitted, function) > 0.75


def test_rounded_inputs_and_counts_are_no_grid():
    def counted(x):
        return np.column_stack([x[:, :2].round(2), np.floor(2 * x[:, 2])])

    fitted = fit(counted(X), hills(counted(X)))
    assert held_out_error(fitted) < 1e-4
    assert 0.8 < coverage(fitted, x=counted(NEW)) < 0.97


@pytest.mark.parametrize(
    "x",
    [np.concatenate([FEW, FEW.astype("f")]), np.concatenate([FEW + 1e-4 * step for step in np.eye(4, 3)])],
    ids=["saved twice", "stencils"],
)
def test_near_copies_do_not_flatter_it(x):
    fitted = fit(x, hills(x))
    assert held_out_error(fitted) > held_out_error(fit(FEW, hills(FEW))) / 3
    assert coverage(fitted) > 0.75
    assert fitted.outside(NEW).mean() < 0.05


def test_replicates_of_noisy_runs_do_not_flatter_it(rng):
    def noisy(x):
        return hills(x) + rng.normal(0, 0.01, len(x))

    x = np.repeat(FEW[:30], 8, axis=0)
    fitted = fit(x, noisy(x))
    assert error(fitted, noisy) < 2 * held_out_error(fitted)


def test_the_score_counts_the_rows_that_a_step_would_misplace():
    def step(x):
        return (x[:, 0] + x[:, 1] > 0) + x[:, 2]

    assert np.median([held_out_error(fit(x, step(x))) for x in design(1000).reshape(5, 200, 3)]) > 0.05


def test_a_row_without_weight_does_not_count():
    y = hills(X)
    y[:20] = 5
    assert error(fit(X, y, sample_weight=np.arange(300) >= 20)) < 2e-4


def test_a_category_and_validation_rows(tmp_path):
    def table(x):
        kind = np.arange(len(x)) % 2
        return pd.DataFrame({"a": x[:, 0], "kind": np.array(["p", "q"])[kind], "y": np.sin(3 * x[:, 0] + kind)})

    table(X[:80]).to_csv(tmp_path / "t.csv", index=False)
    table(NEW[:50] * 0.9).to_csv(tmp_path / "v.csv", index=False)
    done = run(
        tmp_path, "train t.csv --target y --validation v.csv --test v.csv --effort quick --device cpu --json -o m"
    )
    summary = json.loads(done.stdout)
    assert summary["validation_rows"] == 50 and summary["test_rmse"] < 1e-4


@pytest.mark.parametrize("seed", range(5))
def test_a_wild_target_is_named_and_not_taken_for_a_sharp_peak(seed):
    x = design(100, seed, columns=5)
    with pytest.warns(UserWarning, match=r"the target 1e\+09 is far from nearly all"):
        assert fit(x, np.where(np.arange(100) == 6, 1e9, hills(x))).held_out_["score"] < 0.1


@pytest.mark.filterwarnings("ignore:the model is no better")
def test_a_few_noisy_rows_are_never_taken_for_exact():
    for seed in range(25):
        x, noise = design(1040, seed, columns=4), np.random.default_rng(seed).normal(0, 0.2, 1040)
        fitted = fit(x[:40], (hills(x) + noise)[:40], {"random_state": seed})
        assert np.median(fitted.predict(x[40:], return_std=True)[1]) > 0.12, seed


def test_partial_fit_keeps_the_digits_and_follows_a_drift(model):
    further = pickle.loads(pickle.dumps(model))
    assert error(further.partial_fit(X, hills(X))) < 1.01 * error(model)
    for _ in range(150):
        further.partial_fit(X, hills(X) + 0.2)
    assert error(further, lambda x: hills(x) + 0.2) < 0.02


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_training_further_keeps_the_digits_and_learns_a_change(model):
    further = pickle.loads(pickle.dumps(model)).set_params(warm_start=True)
    assert error(further.fit(X, hills(X))) < 2 * error(model)
    assert error(further.fit(X, hills(X) + X[:, 1] / 5), lambda x: hills(x) + x[:, 1] / 5) < 0.01
    with pytest.raises(ValueError, match="trained further"):
        further.predict_interval(NEW)


@pytest.fixture(scope="module")
def with_slopes():
    return fit(FEW, hills(FEW), gradients=hills_slopes(FEW))


def test_derivatives_are_worth_many_rows(with_slopes):
    assert error(with_slopes) < error(fit(X[:100], hills(X[:100])))


def test_derivatives_help_at_a_steep_front():
    def front(x):
        return np.tanh(12 * x[:, 0] - 6 * x[:, 1]) + x[:, 1]

    x = FEW[:, :2]
    slopes = (1 - (front(x) - x[:, 1])[:, None] ** 2) * [12, -6] + [0, 1]
    assert error(fit(x, front(x), gradients=slopes), front, NEW[:, :2]) < error(fit(x, front(x)), front, NEW[:, :2]) / 2


def test_derivatives_may_have_gaps(rng):
    slopes = np.where(rng.random(FEW.shape) < 0.3, rng.choice([np.nan, np.inf], FEW.shape), hills_slopes(FEW))
    assert error(fit(FEW, hills(FEW), gradients=slopes)) < error(fit(FEW, hills(FEW))) / 5


def test_derivatives_of_several_targets():
    def both(x):
        return np.column_stack([hills(x), np.exp(x[:, 1])])

    slopes = np.stack([hills_slopes(FEW), np.exp(FEW) * [0, 1, 0]], axis=1)
    assert error(fit(FEW, both(FEW), gradients=slopes), both) < error(fit(FEW, both(FEW)), both) / 5
    with pytest.raises(ValueError, match=r"here \(rows, 2, 3\), not \(60, 3, 2\)"):
        fit(FEW, both(FEW), gradients=slopes.swapaxes(1, 2))


def test_wrong_derivatives_are_named_and_not_used():
    with pytest.warns(UserWarning, match="gradients were not used.* by feature 1 "):
        fitted = fit(FEW, hills(FEW), gradients=hills_slopes(FEW) * [1, -1, 1])
    assert error(fitted) < 1.5 * error(fit(FEW, hills(FEW)))


def test_one_failed_adjoint_is_named_and_left_out(with_slopes):
    slopes = hills_slopes(FEW)
    slopes[3] = 0
    with pytest.warns(UserWarning, match=f"left out; check those of the row whose target is {hills(FEW)[3]:.6g}"):
        assert error(fit(FEW, hills(FEW), gradients=slopes)) < 5 * error(with_slopes)


def test_each_target_keeps_or_drops_its_own_derivatives(with_slopes):
    with pytest.warns(UserWarning, match="some targets' gradients were not used.* of target 1 "):
        fitted = fit(FEW, hills(FEW)[:, None] * [1, -1], gradients=np.stack([hills_slopes(FEW)] * 2, axis=1))
    assert_allclose(fitted.predict(NEW)[:, 0], with_slopes.predict(NEW), atol=20 * error(with_slopes))


@pytest.mark.parametrize(
    ("slopes", "parameters", "message"),
    [
        (FEW[:30], {}, "30 rows of gradients for 60 rows"),
        (FEW[:, :2], {}, r"here \(rows, 1, 3\), not \(60, 2\)"),
        (FEW * np.nan, {}, "all the gradients are missing"),
        (FEW, {"dtype": "float32"}, "gradients"),
        (FEW, {"solver": "lm", "effort": "standard"}, "gradients"),
    ],
)
def test_derivatives_that_cannot_apply_are_refused(slopes, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(FEW, hills(FEW), parameters, gradients=slopes)


@pytest.fixture
def folder(tmp_path):
    pd.DataFrame(FEW, columns=list("abc")).assign(y=hills(FEW)).to_csv(tmp_path / "runs.csv", index=False)
    return tmp_path


TRAIN = "train runs.csv --target y --effort quick --device cpu --gradients g.csv -o m.tandem"


@pytest.mark.parametrize("name", ["d_y/d_{}", "DY/D{}", "d_{}", "{}"])
def test_the_command_finds_derivatives_by_name(folder, with_slopes, name):
    slopes = pd.DataFrame(hills_slopes(FEW), columns=[name.format(column) for column in "abc"])
    slopes.iloc[:, ::-1].to_csv(folder / "g.csv", index=False)
    run(folder, TRAIN)
    found = tandem.load(folder / "m.tandem", device="cpu").predict(pd.DataFrame(NEW, columns=list("abc")))
    assert_array_equal(found, with_slopes.predict(NEW))


def test_derivatives_follow_their_rows_when_some_are_dropped_and_on_ranks(folder):
    runs = pd.read_csv(folder / "runs.csv")
    runs.assign(y=runs.y.mask(runs.index == 5)).to_csv(folder / "runs.csv", index=False)
    pd.DataFrame(hills_slopes(FEW), columns=list("abc")).to_csv(folder / "g.csv", index=False)
    assert "not used" not in run(folder, f"{TRAIN} --missing drop --rows 2:").stderr
    alone = (folder / "m.tandem").read_bytes()
    on_ranks(folder, 2, f"{TRAIN} --missing drop --rows 2:")
    assert (folder / "m.tandem").read_bytes() == alone


def test_the_command_says_what_is_wrong_with_the_derivatives(folder):
    np.save(folder / "g.npy", FEW[:, :2])
    assert "g.npy: the gradients of 1 target by 3 features are 1 x 3" in refusal(
        folder, TRAIN.replace("g.csv", "g.npy"), 1
    )
    pd.DataFrame(FEW[1:], columns=list("abc")).to_csv(folder / "g.csv", index=False)
    assert "g.csv has 59 rows, but runs.csv has 60" in refusal(folder, TRAIN, 1)
    pd.DataFrame(hills_slopes(FEW), columns=["d_a", "d_b", "d_see"]).to_csv(folder / "g.csv", index=False)
    assert "g.csv: the column 'd_see' is no derivative" in refusal(folder, TRAIN, 1)
