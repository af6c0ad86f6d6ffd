"""How the dense estimators learn in batches, take scikit-learn's arguments, and end badly."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import ConvergenceWarning, NotFittedError

import tandem


def test_partial_fit_of_single_rows_learns_a_probability(rng):
    x, y = rng.normal(size=(700, 3)), rng.random(700) < 0.14
    model = tandem.MLPClassifier(8, learning_rate_init=0.01, device="cpu")
    for row in range(700):
        model.partial_fit(x[[row]], y[[row]], classes=[False, True])
    assert model.predict_proba(x)[:, 1].mean() == pytest.approx(0.14, abs=0.07)


@pytest.mark.parametrize("first_row_has_gap", [False, True])
def test_partial_fit_scales_by_all_the_rows_so_far(first_row_has_gap, rng):
    x = rng.normal([5000, 0], [1000, 0.001], (400, 2))
    y = 1e4 + x @ [1, 1e6]
    first = x[:1] * [np.nan if first_row_has_gap else 1, 1]
    model = tandem.MLPRegressor(8, learning_rate_init=0.02, missing="fill", device="cpu").partial_fit(first, y[:1])
    for rows in np.tile(np.arange(400).reshape(4, -1), (40, 1)):
        model.partial_fit(x[rows], y[rows])
    assert model.score(x, y) > 0.99
    np.testing.assert_allclose(*model.predict([[np.nan, 0], [x[:, 0].mean(), 0]]), rtol=1e-4)


def test_partial_fit_keeps_the_scaling_of_a_whole_fit(rng):
    x = rng.normal(size=(50, 1))
    model = tandem.MLPRegressor((), device="cpu").fit(x, x[:, 0])
    np.testing.assert_allclose(model.partial_fit([[1000]], [1000]).predict(x), x[:, 0], atol=0.02)


def test_a_category_that_the_first_batch_lacked_is_reported():
    model = tandem.MLPRegressor(2, missing="fill").partial_fit(pd.DataFrame({"kind": ["a"]}), [1])
    with pytest.warns(tandem.DataWarning, match="the category 'b' counts as missing"):
        model.partial_fit(pd.DataFrame({"kind": ["b"]}), [2])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("solver", ["adam", "sgd", "irprop-", "lm"])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_the_solvers_state_carries_over_and_through_a_pickle(solver, method, rng):
    x = rng.normal(size=(200, 2))
    options = {"hidden_layer_sizes": 3, "solver": solver, "ensemble": 2, "dtype": "float64", "device": "cpu"}
    model = tandem.MLPRegressor(max_iter=1, warm_start=True, **options)
    for _ in range(4):
        model = pickle.loads(pickle.dumps(getattr(model, method)(x, x.sum(1))))
    whole = tandem.MLPRegressor(max_iter=4, **options).fit(x, x.sum(1))
    np.testing.assert_allclose(model.predict(x), whole.predict(x), atol=1e-9)


@pytest.mark.parametrize("estimator", [tandem.MLPRegressor, tandem.MLPClassifier])
def test_the_third_argument_of_partial_fit_is_the_weights(estimator, rng):
    x, y, weights = rng.normal(size=(20, 2)), np.arange(20) % 2, rng.random(20)
    third, named, without = (
        estimator(3).partial_fit(x, y, *more, **keywords).loss_
        for more, keywords in [([weights], {}), ([], {"sample_weight": weights}), ([], {})]
    )
    assert third == named != without


# For y = x, the slope is 1 / (1 + alpha / divisor).
@pytest.mark.parametrize(
    ("options", "divisor"),
    [
        ({"solver": "adam", "learning_rate_init": 0.02}, 200),
        ({"solver": "sgd", "batch_size": 50}, 50),
        ({"solver": "sgd", "batch_size": 5000, "learning_rate_init": 0.2}, 2000),
        ({"solver": "lbfgs"}, 2000),
        ({"solver": "auto"}, 2000),
    ],
)
def test_alpha_is_divided_as_in_scikit_learn(options, divisor, rng):
    x = rng.normal(size=(2000, 1))
    model = tandem.MLPRegressor((), alpha=200, max_iter=20, device="cpu", **options).fit(x, x[:, 0])
    assert model.l2_ == pytest.approx(2 * 200 / divisor)
    assert np.diff(model.predict([[0], [1]])) == pytest.approx(1 / (1 + 200 / divisor), abs=0.02)


def test_early_stopping_means_adam_and_ends_its_run(rng):
    x, y = rng.normal(size=(1200, 2)), rng.random(1200) < 0.5
    model = tandem.MLPClassifier(8, early_stopping=True, device="cpu").fit(x, y)
    assert (model.solver_, model.summary_.stop_reason) == ("adam", "no_improvement")


def test_a_rare_class_is_never_wholly_held_out():
    y = np.repeat([0, 1, 2], [149, 149, 2])
    x = np.eye(3)[y]
    for seed in range(30):
        model = tandem.MLPClassifier(
            (), solver="lbfgs", early_stopping=True, validation_fraction=0.3, random_state=seed
        )
        assert model.fit(x, y).predict(x[-1:]) == 2


def test_a_fit_that_diverges_leaves_no_model():
    x, y = [[1e5], [2e5], [3e5]], [1e5, 2e5, 3e5]
    model = tandem.MLPRegressor(4, "relu", solver="sgd", max_iter=300).fit(x, y)
    before = model.predict(x)
    with pytest.raises(ValueError, match="diverged"):
        model.set_params(warm_start=True, learning_rate_init=1e3).fit(x, y)
    np.testing.assert_array_equal(model.predict(x), before)

    with pytest.raises(ValueError, match=r"diverged.*scale the data"):
        model.set_params(warm_start=False, learning_rate_init=None, scale="none").fit(x, y)
    assert [name for name in vars(model) if name.endswith("_")] == []
    with pytest.raises(NotFittedError):
        model.predict(x)


def test_only_a_fit_that_stops_far_from_done_warns(rng):
    x = rng.normal(size=(100, 2))
    with pytest.warns(ConvergenceWarning, match="max_iter") as caught:
        tandem.MLPRegressor(8, solver="adam", max_iter=20).fit(x, x.sum(1))
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        tandem.MLPRegressor(8).fit(x, x.sum(1))
        tandem.MLPRegressor(8).partial_fit(x, x.sum(1))


@pytest.mark.parametrize("labels", [["1.10", "2.50"], ["10", "9"], [False, True], [1.0, 1e16]])
def test_partial_fit_knows_its_labels_again(labels):
    model = tandem.MLPClassifier((), learning_rate_init=0.5)
    for _ in range(9):
        model.partial_fit(np.eye(2), labels)
    assert model.predict(np.eye(2)).tolist() == labels


def test_a_label_of_minus_zero_is_still_a_number_in_a_file(tmp_path):
    tandem.MLPClassifier(()).fit(np.eye(2), np.round([-0.2, 1.2])).save(tmp_path / "model")
    assert tandem.load(tmp_path / "model").classes_.tolist() == [0, 1]


def test_one_wild_row_does_not_upset_a_model_that_learns_in_batches(rng):
    x = rng.normal(size=(3000, 2))
    model = tandem.MLPRegressor(device="cpu")
    for batch in x.reshape(-1, 10, 2):
        model.partial_fit(batch, batch.sum(1))
    assert model.partial_fit([[999, 0]], [0]).score(x, x.sum(1)) > 0.9  # Adam still takes a step on it.


def test_a_divergence_that_spans_many_batches_is_an_error_early(rng):
    x = rng.normal(size=(15, 3))
    model = tandem.MLPRegressor(solver="sgd", learning_rate_init=0.1, device="cpu")
    with pytest.raises(ValueError, match="diverged"):
        for row in x:
            model.partial_fit([row], [row.sum()])


def test_a_run_that_has_hardly_begun_at_its_limit_warns(rng):
    x = rng.random((200, 1))
    with pytest.warns(ConvergenceWarning, match="still falling"):
        tandem.MLPRegressor(solver="adam", scale="none", max_iter=50, device="cpu").fit(x, 1e6 + 1e5 * x[:, 0])


def test_validation_keeps_a_class_of_two_rows_in_the_predictions(rng):
    y = np.repeat([0, 1, 2], [149, 149, 2])
    x = rng.normal(0, 0.1, (300, 2)) + 3 * y[:, None]
    for seed in range(10):
        model = tandem.MLPClassifier(validation_fraction=0.3, random_state=seed, device="cpu").fit(x, y)
        assert model.predict(x[-2:]).tolist() == [2, 2]


def test_float32_rows_are_refused_where_they_cannot_show_a_columns_spread(rng):
    x = np.column_stack([rng.normal(size=60), np.diff(np.arange(61) * 0.1)])
    model = tandem.MLPRegressor(device="cpu").fit(x, x[:, 0])
    with pytest.raises(ValueError, match=r"input 1 .* give float64"):
        model.predict(x.astype("f"))
    coarse = (x + np.array([0, 2**24]) + 2 * rng.integers(0, 3, x.shape) * [0, 1]).astype("f")
    assert model.fit(coarse, x[:, 0]).score(coarse, x[:, 0]) > 0.99
