"""Exports of a surrogate's terms and logarithms, and of any regression's intervals and range."""

import ctypes

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run
from exported import call, call_check, call_interval, call_jacobian, compile_c, rewrite, run_onnx
from numpy.testing import assert_allclose, assert_array_equal

import tandem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TERMS = ["gaussian(37) dense(2)", "dense(2)", "embed(numbers=3,waves=2,mixes=2) dense(9) tanh dense(5) silu dense(2)"]


@pytest.fixture
def surrogate(tmp_path, rng):
    """A sum of every kind of term with random weights, and rows for it. It has logarithms of an input and a target."""
    x = rng.uniform(0.5, 3, (200, 3))
    model = tandem.MLPRegressor(2, solver="adam", early_stopping=True, max_iter=1, dtype="float64")
    model.fit(x, np.sin(x[:, :2])).save(tmp_path / "m.tandem")
    numbers = ["", *range(1, len(TERMS))]
    sizes = [np.asarray(tandem.Network(text, 3).parameters).size for text in TERMS]
    tensors = {f"parameters{i}": rng.normal(0, 0.7, size) for i, size in zip(numbers, sizes, strict=True)}
    tensors |= {"feature_log_floors": np.array([0, 0.25, 0]), "target_log_floors": np.array([0, 0.1])}
    layers = {f"network{i}": text for i, text in zip(numbers, TERMS, strict=True)}
    rewrite(tmp_path / "m.tandem", layers | {"terms": "3"}, tensors | {"shares": np.array([0.5, 0.25, 0.25])})
    rows = rng.uniform(-0.5, 4, (60, 3))
    rows[:3, 1] = 0, 0.25, -0.125
    return tandem.load(tmp_path / "m.tandem", device="cpu"), rows


def test_c_keeps_a_surrogates_digits(surrogate, tmp_path):
    model, rows = surrogate
    model.export(tmp_path / "m.c")
    library = compile_c(tmp_path / "m.c")
    values, slopes = call_jacobian(library.m_jacobian, rows, 2)
    assert_allclose(values, model.predict(rows), rtol=1e-13, atol=1e-14)
    assert_allclose(slopes, model.derivatives(rows), rtol=1e-12, atol=1e-13)
    assert_allclose(call_interval(library.m_interval, rows, 2, 0.9)[1:], model.predict_interval(rows), rtol=1e-11)
    narrow = rows.astype("f")
    assert_array_equal(call(library.m_predict, narrow, 2), model.predict(narrow).astype("f"))


def test_onnx_takes_float32_or_keeps_a_surrogates_digits(surrogate, tmp_path):
    model, rows = surrogate
    narrow = rows.astype("f")
    model.export(tmp_path / "m.onnx")
    assert_array_equal(run_onnx(tmp_path / "m.onnx", narrow)[0], model.predict(narrow).astype("f"), strict=True)
    model.export(tmp_path / "m.onnx", float64=True)
    assert_allclose(run_onnx(tmp_path / "m.onnx", rows)[0], model.predict(rows), rtol=1e-13, atol=1e-14)
    assert [run_onnx(tmp_path / "m.onnx", rows[:count])[0].shape for count in (0, 1)] == [(0, 2), (1, 2)]
    run(tmp_path, "export m.tandem -o again.onnx --float64")
    assert (tmp_path / "again.onnx").read_bytes() == (tmp_path / "m.onnx").read_bytes()


def test_what_cannot_hold_a_surrogate_says_so(surrogate, tmp_path):
    _, rows = surrogate
    assert "cannot hold the logarithm of a column" in refusal(tmp_path, "export m.tandem -o m.eg", 1)
    assert "has a function for doubles" in refusal(tmp_path, "export m.tandem -o m.c --float64")
    classifier = tandem.MLPClassifier(2, solver="lbfgs", max_iter=1).fit(rows, rows[:, 0] > 1)
    with pytest.raises(ValueError, match="for a regression on a table"):
        classifier.export(tmp_path / "m.onnx", float64=True)


def test_a_logarithm_is_shown_and_is_not_folded_into_coefs(tmp_path, rng):
    x = pd.DataFrame({"a": rng.random(20), "b": rng.random(20)})
    tandem.MLPRegressor((), solver="lm").fit(x, x.a).save(tmp_path / "m.tandem")
    rewrite(tmp_path / "m.tandem", {}, {"feature_log_floors": np.array([0, 0.5])})
    assert ["logarithms", "b"] in map(str.split, run(tmp_path, "inspect m.tandem").stdout.splitlines())
    with pytest.raises(AttributeError, match="takes the logarithm of a column"):
        _ = tandem.load(tmp_path / "m.tandem").coefs_


def table_of(rng, count, reach=1.0):
    """Two numbers and two categories, of which one is held as codes; and the inputs that they give."""
    u, v = reach * rng.uniform(-1, 1, (2, count))
    few, many = np.arange(count) % 3, rng.permutation(count) % 40
    table = pd.DataFrame({"u": u, "few": few, "many": many, "v": 50 + 10 * v})
    return table, np.column_stack([u, np.eye(3)[few], np.eye(40)[many], table.v])


@pytest.mark.filterwarnings("ignore:.*counts as unknown")
@pytest.mark.parametrize(
    "options",
    [
        {"max_iter": 3},
        {"solver": "lbfgs", "early_stopping": True, "max_iter": 40, "loss": "poisson"},
        {"solver": "lbfgs", "early_stopping": True, "max_iter": 40, "scale": "none"},
    ],
)
def test_c_gives_our_intervals_and_flags(options, tmp_path, rng):
    x = table_of(rng, 1200)[0]
    y = np.column_stack([3 + x.u + rng.normal(size=len(x)) * np.where(x.u > 0, 0.3, 0.01), rng.poisson(x.v)])
    model = tandem.MLPRegressor(8, categorical_features=["few", "many"], missing="fill", dtype="float64", **options)
    model.fit(x, y).export(tmp_path / "m.c")
    library = compile_c(tmp_path / "m.c")

    new, rows = table_of(rng, 200, np.geomspace(0.5, 6, 200))
    new = new.astype("d")
    new.loc[0, "u"] = new.loc[1, "few"] = new.loc[2, "many"] = rows[0, 0] = rows[1, 1:4] = rows[2, 4:44] = np.nan
    for coverage in (0.3, 0.9, 0.99999):
        expected = [model.predict(new), *model.predict_interval(new, coverage)]
        assert_allclose(call_interval(library.m_interval, rows, 2, coverage), expected, rtol=1e-10, atol=1e-12)
    for coverage in (0, 1, np.nan):
        assert np.isnan(call_interval(library.m_interval, rows, 2, coverage)[1:]).all()
    slopes = call_jacobian(library.m_jacobian, rows, 2)[1]
    assert_allclose(slopes[..., [0, -1]], model.derivatives(new)[..., [0, -1]], rtol=1e-10, atol=1e-12)

    flags = model.outside(new)
    assert 20 < flags.sum() < 180
    assert_array_equal(call_check(library.m_outside, rows), flags)
    strays = [(new[name] < x[name].min()) | (new[name] > x[name].max()) for name in "uv"]
    assert_array_equal(call_check(library.m_out_of_range, rows), np.select(strays, [1, 45]))
    for name, extreme in (("least", x.v.min()), ("greatest", x.v.max())):
        assert (ctypes.c_double * 45).in_dll(library, f"m_input_{name}")[44] == extreme


def test_a_gap_that_is_not_filled_is_out_of_range(surrogate, tmp_path):
    surrogate[0].export(tmp_path / "m.c")
    library, rows = compile_c(tmp_path / "m.c"), [[1, 1, 1], [1, np.nan, 1], [1, 1, np.inf]]
    assert call_check(library.m_out_of_range, rows).tolist() == [0, 2, 3]
    assert call_check(library.m_outside, rows).tolist() == [0, 1, 1]


def test_a_model_without_error_bars_says_why(tmp_path, rng):
    tandem.MLPRegressor((), solver="lm").fit(rng.random((20, 2)), rng.random(20)).export(tmp_path / "m.c")
    assert not hasattr(compile_c(tmp_path / "m.c"), "m_interval")
    for name in ("m.c", "m.h", "m_module.f90"):
        assert "held out too few rows" in (tmp_path / name).read_text()
