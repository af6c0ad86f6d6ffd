import ctypes
import json

import numpy as np
import onnx
import pandas as pd
import pytest
from exported import call, call_jacobian, compile_c, run_onnx
from sklearn.base import clone

import tandem

NAMES = ['a "quoted" */ name\\', "??/ é\n#include <none>", "=1+1"]
DENSE = {
    "auto": tandem.MLPRegressor(max_iter=10),
    "wide": tandem.MLPRegressor((50, 50), "logistic", solver="rprop", max_iter=10, dtype="float64"),
    "labels": tandem.MLPClassifier((6, 5), "relu", solver="lbfgs", ensemble=2, max_iter=20),
    "squared": tandem.MLPClassifier(4, "tanh", solver="lbfgs", loss="squared", max_iter=20),
}


@pytest.fixture(params=DENSE)
def fitted(request, rng):
    """A model, rows for it, and its predictions or probabilities."""
    model = DENSE[request.param]
    x = pd.DataFrame(rng.normal([0, 1000, -5], [1e-3, 20, 1], (60, 3)).astype("f"), columns=NAMES)
    classifies = hasattr(model, "predict_proba")
    y = np.array(NAMES)[np.digitize(x["=1+1"], [-5.5, -4.5])] if classifies else rng.normal(500, 30, (60, 2))
    model.fit(x, y)
    return model, x, model.predict_proba(x) if classifies else model.predict(x)


def compiled(model, folder):
    model.export(folder / "my-net.c")
    return compile_c(folder / "my-net.c")


def onnx_outputs(model, folder, rows, dtype="f"):
    model.export(folder / "m.onnx")
    return run_onnx(folder / "m.onnx", np.asarray(rows, dtype))


def test_c_gives_our_predictions(fitted, tmp_path):
    model, x, expected = fitted
    library = compiled(model, tmp_path)
    np.testing.assert_allclose(call(library.my_net_predict, x, model.n_outputs_), expected, rtol=1e-6, atol=1e-6)
    precise = call(library.my_net_predict_double, x.astype("d"), model.n_outputs_)
    if model.dtype == "float64":
        np.testing.assert_allclose(precise, expected, rtol=1e-14)
    assert [name.decode() for name in (ctypes.c_char_p * 3).in_dll(library, "my_net_input_names")] == NAMES


def test_c_gives_our_derivatives(fitted, tmp_path):
    model, x, _ = fitted
    wide = clone(model).set_params(dtype="float64").fit(x, model.predict(x))
    found = call_jacobian(compiled(wide, tmp_path).my_net_jacobian, x, wide.n_outputs_)[1]
    spreads = x.std().to_numpy()
    np.testing.assert_allclose(found * spreads, wide.derivatives(x.astype("d")) * spreads, rtol=1e-11, atol=1e-12)


def test_onnx_gives_our_predictions(fitted, tmp_path):
    model, x, expected = fitted
    values, *labels = onnx_outputs(model, tmp_path, x)
    np.testing.assert_allclose(values, expected, rtol=1e-6, atol=1e-6)
    assert not labels or labels[0].tolist() == model.predict(x).tolist()
    assert json.loads(onnx.load(tmp_path / "m.onnx").metadata_props[0].value) == NAMES


def test_encogs_format_reads_back(fitted, tmp_path):
    model, x, expected = fitted
    if model.solver_ == "pack":
        with pytest.raises(ValueError, match="for a plain network, train with options such as solver="):
            model.export(tmp_path / "m.eg")
        return
    model.export(tmp_path / "m.eg")
    read = tandem.load(tmp_path / "m.eg")
    np.testing.assert_allclose(getattr(read, "predict_proba", read.predict)(x), expected, rtol=1e-6, atol=1e-6)
    assert list(getattr(read, "classes_", [])) == list(getattr(model, "classes_", []))


def test_categories_are_inputs_and_gaps_are_filled(tmp_path, rng):
    x = pd.DataFrame({"size": rng.random(30), "kind": ["a", "b"] * 15})
    model = tandem.MLPRegressor(3, missing="fill", max_iter=5).fit(x, rng.random(30))
    expected = model.predict(pd.DataFrame({"size": [0.5, np.nan], "kind": ["b", "a"]}))[:, None]
    rows = np.array([[0.5, 0, 1], [np.nan, 1, 0]], "f")
    np.testing.assert_allclose(call(compiled(model, tmp_path).my_net_predict, rows, 1), expected, atol=1e-6)
    np.testing.assert_allclose(onnx_outputs(model, tmp_path, rows)[0], expected, atol=1e-6)


def test_convolutions_leave_as_onnx_alone(tmp_path, rng):
    images, labels = rng.integers(0, 256, (30, 13, 10, 3), np.uint8), np.arange(30) % 3 * 10
    net = "conv(4,kernel=3,pad=1) relu maxpool(2) conv(5,kernel=2,stride=2,pad=1) tanh avgpool(2) dense(3)"
    model = tandem.CNNClassifier(net, C=100, max_iter=3).fit(images, labels)
    probabilities, found = onnx_outputs(model, tmp_path, images)
    np.testing.assert_allclose(probabilities, model.predict_proba(images), atol=1e-5)
    np.testing.assert_array_equal(found, model.predict(images))
    with pytest.raises(ValueError, match=r"only as \.onnx"):
        model.export(tmp_path / "m.c")
    assert not (tmp_path / "m.c").exists()


@pytest.mark.filterwarnings("ignore:float32 rounds")
@pytest.mark.parametrize(("x_offset", "y_offset"), [(0, 1.7e9), (1.7e9, 0), (1.7e9, 1.7e9)])
def test_values_too_fine_for_float32_keep_their_digits(x_offset, y_offset, tmp_path, rng):
    u = rng.random((40, 1)).astype("f").astype("d")
    x, y = pd.DataFrame({"time": x_offset + u[:, 0]}), y_offset + 60 * u
    model = tandem.MLPRegressor(2, solver="lm", ensemble=2).fit(x, y)
    with pytest.warns(UserWarning, match="ONNX model .*" + ("gives" if y_offset else "takes") + " float64"):
        np.testing.assert_allclose(onnx_outputs(model, tmp_path, x, "d" if x_offset else "f")[0] - y, 0, atol=0.1)
    library = compiled(model, tmp_path)
    np.testing.assert_allclose(call(library.my_net_predict_double, x, 1) - y, 0, atol=0.1)
    assert not hasattr(library, "my_net_predict")

    model.export(tmp_path / "m.eg")
    folded = tandem.load(tmp_path / "m.eg")
    np.testing.assert_allclose(folded.predict(x) - y[:, 0], 0, atol=0.1)
    np.testing.assert_allclose(onnx_outputs(folded, tmp_path, x, "d")[0] - y, 0, atol=0.1)


def test_a_small_difference_of_large_inputs_keeps_its_digits(tmp_path, rng):
    start, duration = 1.7e9 + rng.uniform(0, 1e6, 50), rng.uniform(0, 600, 50)
    x = np.column_stack([start, start + duration])
    model = tandem.MLPRegressor((), solver="lm", dtype="float64").fit(x, duration)
    with pytest.warns(UserWarning, match="ONNX model takes float64"):
        np.testing.assert_allclose(onnx_outputs(model, tmp_path, x, "d")[0].ravel(), duration, atol=1e-3)
