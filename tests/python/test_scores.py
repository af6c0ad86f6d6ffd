"""The commands' scores, against scikit-learn's metrics of the same predictions."""

import json
import re
import subprocess

import numpy as np
import pandas as pd
import pytest
from command_line import on_ranks, run
from sklearn import metrics
from sklearn.neighbors import KNeighborsClassifier

TRAIN = "train known.csv --columns a,b,c --device cpu -o model"
NETWORK = "--hidden 5 --solver lbfgs --iterations 60"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scores")
    rng = np.random.default_rng(0)
    for name in ("known.csv", "new.csv"):
        frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=list("abc"))
        frame["height"] = frame.a * frame.b + frame.c + 0.3 * rng.normal(size=400)
        frame["side"] = np.where(frame.height > 0.5, "up", "down")
        frame["grade"] = np.array(list("pqrst"))[np.digitize(frame.height, [-1, 0, 0.5, 2])]
        frame["red"], frame["round"] = (frame.height > 0).astype(int), (frame.a + rng.normal(size=400) > 1).astype(int)
        frame["coin"] = rng.choice(["heads", "tails"], 400)
        frame["group"] = [f"g{row // 4}" for row in range(400)]
        frame.to_csv(folder / name, index=False)
    return folder


def summary(folder, command):
    return json.loads(run(folder, f"{command} --json").stdout)


def predictions(folder):
    run(folder, "predict model new.csv --probabilities --device cpu -o predicted.csv")
    frame = pd.read_csv(folder / "predicted.csv", dtype=str)
    return frame.filter(like="prediction").to_numpy(), frame.filter(like="probability_").map(float).to_numpy()


def auc_of(truth, probabilities):
    if probabilities.shape[1] == 2:
        return metrics.roc_auc_score(truth, probabilities[:, 1])
    return metrics.roc_auc_score(truth, probabilities, multi_class="ovr")


@pytest.mark.parametrize("target", ["side", "grade"])
@pytest.mark.parametrize("kind", [NETWORK, "--method knn", "--method knn --neighbor-weights distance"])
def test_a_classifier_has_the_scores_of_scikit_learn(folder, target, kind):
    trained = summary(folder, f"{TRAIN} --target {target} {kind} --test new.csv")
    score = summary(folder, "evaluate model new.csv --device cpu")
    truth = pd.read_csv(folder / "new.csv")[target]
    answers, probabilities = predictions(folder)
    assert score["accuracy"] == metrics.accuracy_score(truth, answers[:, 0])
    assert score["log_loss"] == pytest.approx(metrics.log_loss(truth, probabilities), rel=1e-12)
    assert score["auc"] == pytest.approx(auc_of(truth, probabilities), rel=1e-12)
    assert [row["recall"] for row in score["recalls"]] == list(metrics.recall_score(truth, answers[:, 0], average=None))
    assert {row["label"]: row["rows"] for row in score["recalls"]} == truth.value_counts().to_dict()
    for key in ("accuracy", "log_loss", "auc", "recalls"):
        assert trained[f"test_{key}"] == score[key]


def test_equal_votes_tie(folder):
    score = summary(folder, f"{TRAIN} --target grade --method knn --scale none --test new.csv")
    known, new = pd.read_csv(folder / "known.csv"), pd.read_csv(folder / "new.csv")
    votes = KNeighborsClassifier(10).fit(known[list("abc")], known.grade).predict_proba(new[list("abc")])
    assert score["test_auc"] == pytest.approx(auc_of(new.grade, votes), rel=1e-12)


def test_many_labels_are_scored_and_predicted_one_by_one(folder):
    trained = summary(folder, f"{TRAIN} --target red,round --task classify {NETWORK} --folds 2 --report page.html")
    assert (trained["multilabel"], trained["labels"]) == (True, ["red", "round"])
    assert [row["label"] for row in trained["folds_recalls"]] == ["red", "round"]
    assert "round: AUC" in (folder / "page.html").read_text()
    score = summary(folder, "evaluate model new.csv --device cpu --importance")
    truth = pd.read_csv(folder / "new.csv")[["red", "round"]].to_numpy()
    answers, probabilities = predictions(folder)
    answers = answers.astype(int)
    losses = [metrics.log_loss(truth[:, label], probabilities[:, label]) for label in (0, 1)]
    assert score["accuracy"] == metrics.accuracy_score(truth, answers)
    assert score["log_loss"] == pytest.approx(sum(losses), rel=1e-12)
    assert score["auc"] == pytest.approx(metrics.roc_auc_score(truth, probabilities), rel=1e-12)
    assert [row["recall"] for row in score["recalls"]] == list(metrics.recall_score(truth, answers, average=None))
    assert score["importances"][0]["importance"] > 0.1


def test_ranks_give_the_same_scores(folder):
    run(folder, f"{TRAIN} --target grade {NETWORK}")
    alone = summary(folder, "evaluate model new.csv --device cpu")
    shared = json.loads(on_ranks(folder, 3, "evaluate model new.csv --device cpu --json").stdout)
    for key in ("accuracy", "log_loss", "auc", "recalls"):
        assert shared[key] == alone[key]


def test_folds_have_their_means_and_the_recall_of_all_rows(folder):
    trained = summary(folder, f"{TRAIN} --target grade --method knn --folds 4")
    for key in ("accuracy", "log_loss", "auc"):
        assert trained[f"folds_{key}"] == pytest.approx(np.mean([fold[key] for fold in trained["folds"]]))
    recalls = pd.DataFrame(trained["folds_recalls"]).set_index("label")
    assert recalls.rows.to_dict() == pd.read_csv(folder / "known.csv").grade.value_counts().to_dict()
    assert recalls.rows @ recalls.recall / 400 == pytest.approx(trained["folds_accuracy"])


def test_rows_of_one_label_have_no_auc(folder):
    run(folder, f"{TRAIN} --target side --method knn")
    score = summary(folder, "evaluate model new.csv --where side=up")
    assert score["auc"] is None
    assert score["recalls"] == [{"label": "up", "rows": score["rows"], "recall": score["accuracy"]}]


def test_text_shows_the_first_of_many_labels(folder):
    run(folder, f"{TRAIN} --target group --method knn")
    text = run(folder, "evaluate model new.csv").stdout
    assert "(the first 30 of 100; --json has them all)" in text
    assert len(re.findall(r"(?m)^g\d+ +4 ", text)) == 30
    assert len(summary(folder, "evaluate model new.csv")["recalls"]) == 100


def test_one_bar_covers_folds_and_restarts(folder):
    command = f"tandem {TRAIN} --target height --solver rprop --iterations 1000000000 --time-limit 0.6"
    on_terminal = ["script", "-qec", f"{command} --restarts 2 --folds 3", "/dev/null"]
    shown = subprocess.check_output(on_terminal, cwd=folder, stdin=subprocess.DEVNULL, text=True, timeout=300)
    percentages = [int(percentage) for percentage in re.findall(r"\] (\d+)%", shown)]
    assert percentages == sorted(percentages)
    assert percentages[0] < 66 <= percentages[-1]


@pytest.mark.parametrize(("target", "measure"), [("height", "R squared"), ("side", "log loss")])
def test_a_default_fit_says_how_good_it_is(folder, target, measure):
    command = f"{TRAIN} --target {target} --effort quick"
    lines = run(folder, f"{command} --report page.html").stdout.splitlines()
    assert lines[0] == "The model beats a constant and a linear model."
    assert measure in lines[1] and "candidates" in lines[2]
    page = (folder / "page.html").read_text()
    places = [page.index(part) for part in (lines[0], "for the held-out rows", "Candidates", "The solver", "Summary")]
    assert places == sorted(places)

    trained = summary(folder, command)
    assert list(trained["held_out"]) == ["score", "constant", "linear"]
    assert sum(candidate["share"] for candidate in trained["candidates"]) == pytest.approx(1)
    assert trained["held_out_rmse"] < 0.7 if target == "height" else trained["held_out_auc"] > 0.9
    assert summary(folder, "inspect model")["held_out"] == trained["held_out"]


def test_a_default_fit_of_noise_says_so(folder):
    done = run(folder, f"{TRAIN} --target coin --effort quick")
    assert done.stdout.startswith("The model is no better than a constant.")
