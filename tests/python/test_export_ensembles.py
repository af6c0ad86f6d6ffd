"""Exports of robust scaling, embeddings, smooth activations, weighted ensembles and multi-label classifiers."""

import numpy as np
import pandas as pd
import pytest
from command_line import refusal, run
from exported import call, call_jacobian, compile_c, rewrite, run_onnx

import tandem

TASKS = {"regress": "y,z", "classify": "label", "multilabel": "a,b,c --task classify"}
OUTPUTS = {"regress": 2, "classify": 3, "multilabel": 3}
PLAIN = "dense(5) tanh"


class Case:
    """A model of the given hidden layers with random weights, and new rows that have wild and missing cells."""

    def __init__(self, folder, task, hidden, scale="robust", dtype="float32", kinds=40, offset=0.0):
        self.folder, self.task, rng = folder, task, np.random.default_rng(0)
        count = 2 * kinds
        rows = pd.DataFrame({"u": offset + rng.normal(size=count), "v": rng.lognormal(size=count)})
        rows = rows.assign(few=rng.permutation(count) % 3, many=np.arange(count) % kinds, w=rng.normal(size=count))
        rows = rows if offset else rows.astype({name: "f" for name in "uvw"}).astype({name: "d" for name in "uvw"})
        targets = {name: rng.integers(0, 2, count) for name in "abc"} | {name: rng.normal(size=count) for name in "yz"}
        rows.assign(label=np.resize(list("pqr"), count), **targets).to_csv(folder / "rows.csv", index=False)
        options = f"--scale {scale} --dtype {dtype} --missing fill --solver sgd --iterations 1 --hidden 1 --device cpu"
        columns = f"--columns u,v,few,many,w --categorical few,many --target {TASKS[task]}"
        run(folder, f"train rows.csv {columns} {options} -o m.tandem")

        texts = [f"{layers} dense({OUTPUTS[task]})" for layers in hidden]
        numbers = ["", *range(1, len(texts))]
        sizes = [np.asarray(tandem.Network(text, input_shape=(6 + kinds,)).parameters).size for text in texts]
        self.weights = {
            f"parameters{i}": rng.normal(0, 0.2, size).astype(dtype) for i, size in zip(numbers, sizes, strict=True)
        }
        layers = {f"network{i}": text for i, text in zip(numbers, texts, strict=True)}
        rewrite(folder / "m.tandem", layers, self.weights | {"shares": rng.dirichlet(np.ones(len(texts)))})

        new = rows[:30].astype("d")
        if scale == "robust":
            new.loc[0, "v"], new.loc[1, "w"] = 2.0**30, -(2.0**100)
            new.loc[2, "u"] = new.loc[3, "few"] = new.loc[4, "many"] = np.nan
        new.to_csv(folder / "new.csv", index=False)
        few, many = (
            np.where(new[[name]].isna(), np.nan, new[[name]].to_numpy() == np.arange(size))
            for name, size in (("few", 3), ("many", kinds))
        )
        self.inputs = np.column_stack([new.u, new.v, few, many, new.w])

    def predict(self, model="m.tandem"):
        """The predictions or the probabilities, and the predictions."""
        regresses = self.task == "regress"
        run(self.folder, f"predict {model} new.csv -o out.csv --device cpu" + ("" if regresses else " --probabilities"))
        found = pd.read_csv(self.folder / "out.csv")
        predictions = found.filter(like="prediction").to_numpy()
        return predictions if regresses else found.filter(like="probability").to_numpy(), predictions

    def export(self, name):
        run(self.folder, f"export m.tandem -o {name}")
        return self.folder / name

    def check_jacobian(self, library, tolerance):
        run(self.folder, "predict m.tandem new.csv -o slopes.npz --device cpu --derivatives")
        expected = np.load(self.folder / "slopes.npz")["derivatives"].reshape(len(self.inputs), -1, 5)
        values, found = call_jacobian(library.m_jacobian, self.inputs, OUTPUTS[self.task])
        np.testing.assert_array_equal(values, call(library.m_predict_double, self.inputs, OUTPUTS[self.task]))
        np.testing.assert_allclose(found[..., [0, 1, -1]], expected[..., [0, 1, -1]], atol=tolerance, rtol=0)
        assert not found[..., 2:-1].any()

    def check_c_and_onnx(self):
        expected, predictions = self.predict()
        library = compile_c(self.export("m.c"))
        found = call(library.m_predict, self.inputs.astype("f"), OUTPUTS[self.task])
        np.testing.assert_allclose(found, expected, atol=2e-6)
        self.check_jacobian(library, 1e-5)
        found, *labels = run_onnx(self.export("m.onnx"), self.inputs.astype("f"))
        np.testing.assert_allclose(found, expected, atol=2e-6)
        assert self.task == "regress" or labels[0].ravel().tolist() == predictions.ravel().tolist()


def mixed(kinds=40):
    embed = f"embed(numbers=2,plain=3,category={kinds},numbers=1,waves=5,mixes=2,size=4)"
    return [
        f"{embed} dense(7) silu dense(6) gelu",
        "",
        "dense(6) gelu",
        f"{embed} dense(7) silu dense(6) gelu",
        "gaussian(9) dense(4) relu dense(3) sigmoid",
    ]


@pytest.mark.parametrize("scale", ["robust", "standard"])
@pytest.mark.parametrize("task", TASKS)
def test_a_mixed_ensemble_gives_our_predictions(tmp_path, task, scale):
    Case(tmp_path, task, mixed(), scale).check_c_and_onnx()


def test_many_networks_with_a_category_of_thousands_of_values(tmp_path):
    Case(tmp_path, "regress", 6 * mixed(3000), kinds=3000).check_c_and_onnx()


def test_c_keeps_the_digits_of_float64(tmp_path):
    case = Case(tmp_path, "regress", mixed(), dtype="float64")
    library = compile_c(case.export("m.c"))
    np.testing.assert_allclose(call(library.m_predict_double, case.inputs, 2), case.predict()[0], atol=1e-14, rtol=0)
    case.check_jacobian(library, 1e-14)


def test_onnx_embeds_in_float64_where_float32_would_lose_the_answer(tmp_path):
    case = Case(tmp_path, "regress", [mixed()[0]], "none", "float64", offset=1e5)
    weights = case.weights["parameters"]
    weights[-1] = 1e6
    rewrite(tmp_path / "m.tandem", {}, {"parameters": weights})
    np.testing.assert_allclose(run_onnx(case.export("m.onnx"), case.inputs)[0], case.predict()[0], atol=1e-6, rtol=0)


@pytest.mark.parametrize("task", TASKS)
def test_encog_takes_a_weighted_ensemble_of_one_plain_shape(tmp_path, task):
    case = Case(tmp_path, task, 3 * [PLAIN], "standard", "float64")
    expected, predictions = case.predict()
    case.export("m.eg")
    names = ["u", "v", *(f"few={i}" for i in range(3)), *(f"many={i}" for i in range(40)), "w"]
    pd.DataFrame(case.inputs, columns=names).to_csv(tmp_path / "new.csv", index=False)
    found, again = case.predict("m.eg")
    np.testing.assert_allclose(found, expected, atol=1e-14, rtol=0)
    assert task == "regress" or again.tolist() == predictions.tolist()


@pytest.mark.parametrize(
    ("hidden", "scale", "part"),
    [
        ([PLAIN], "robust", "the scale robust"),
        ([f"embed(plain=46) {PLAIN}"], "standard", "the layer embed"),
        (["gaussian(5)"], "standard", "the layer gaussian"),
        (["dense(5) silu"], "standard", "the activation silu"),
        ([PLAIN, ""], "standard", "several shapes"),
    ],
)
def test_encog_refuses_the_rest_and_names_the_options(tmp_path, hidden, scale, part):
    Case(tmp_path, "regress", hidden, scale)
    message = refusal(tmp_path, "export m.tandem -o m.eg", 1)
    assert part in message and "--solver lbfgs --hidden 16,16" in message
    with pytest.raises(ValueError, match="solver='lbfgs'"):
        tandem.load(tmp_path / "m.tandem").export(tmp_path / "m.eg")
    assert not (tmp_path / "m.eg").exists()
