import html
import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tandem

HOSTILE = "<img src=x onerror=alert(1)>"

# It opens each page as narrow as a phone, and prints what a reader would find there.
VIEWER = """<pre id="found"></pre><script>
const found = {};
for (const name of %s) {
  const frame = Object.assign(document.createElement("iframe"), {src: name, width: 360, height: 600});
  frame.onload = () => {
    const page = frame.contentDocument;
    const sizes = [...page.querySelectorAll("figure")].map(f => f.getBoundingClientRect());
    found[name] = {
      overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
      charts: sizes.filter(size => size.width > 280 && size.height > 40).length,
      foreign: page.querySelectorAll("img,script,link").length,
      background: getComputedStyle(page.body).backgroundColor,
      text: page.body.innerText,
    };
    document.getElementById("found").textContent = JSON.stringify(found);
  };
  document.body.append(frame);
}</script>"""


def run(folder, command, *more):
    words = [sys.executable, "-m", "tandem", *command.split(), *more]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pages")
    x = np.random.default_rng(0).random((300, 2))
    x[123] = 9
    labels = np.where(x[:, 0] > 0.5, HOSTILE, "a & b")
    pd.DataFrame({HOSTILE: x[:, 0], "b": x[:, 1], "y": x.sum(1), "kind": labels}).to_csv(folder / "a.csv", index=False)
    commands = {
        "regress": "train a.csv --target y --ignore kind --solver lm --iterations 9 --validation 0.2 -o m",
        "classify": "train a.csv --target kind --solver lbfgs --iterations 9 --test a.csv -o m",
        "evaluate": "evaluate m a.csv",
        "neighbors": "neighbors a.csv --keep kind -k 3",
        "radius": "neighbors a.csv --keep kind --radius 0.1",
        "outliers": "outliers a.csv --keep kind",
        "dbscan": "cluster a.csv --columns 0,1 --radius 0.05 --min-samples 3",
        "hdbscan": "cluster a.csv --categorical kind --min-size 40",
        "compare": "compare --against cpu",
        "bench": "bench encog search --device cpu",
    }
    for name, command in commands.items():
        run(folder, f"{command} --report {name}.html")
    return folder


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
@pytest.mark.parametrize(("scheme", "background"), [(1, "rgb(255, 255, 255)"), (0, "rgb(17, 21, 27)")])
def test_pages_render_without_errors_on_a_phone(pages, tmp_path, scheme, background):
    names = sorted(page.name for page in pages.glob("*.html"))
    (pages / "viewer.htm").write_text(VIEWER % json.dumps(names))
    options = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --disable-background-networking"
    options += f" --allow-file-access-from-files --enable-logging=stderr --blink-settings=preferredColorScheme={scheme}"
    command = [
        "chromium",
        *options.split(),
        f"--user-data-dir={tmp_path}",
        "--dump-dom",
        (pages / "viewer.htm").as_uri(),
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True)
    assert [line for line in done.stderr.splitlines() if ":CONSOLE" in line] == []

    found = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', done.stdout, re.S)[1]))
    charts = {name.removesuffix(".html"): page["charts"] for name, page in found.items()}
    assert charts == dict(
        regress=6, classify=6, evaluate=2, neighbors=2, radius=2, outliers=2, dbscan=4, hdbscan=2, compare=3, bench=2
    )
    for name, page in found.items():
        assert (page["overflow"], page["foreign"], page["background"]) == (0, 0, background), name
        assert "The wall time is" in page["text"]
        assert f"--report {name}" in page["text"]
    assert HOSTILE in found["outliers.html"]["text"] and HOSTILE in found["dbscan.html"]["text"]


def test_the_most_unusual_row_comes_first(pages):
    for name in ("neighbors", "outliers"):
        assert re.search(r"<td>(\d+)</td>", (pages / f"{name}.html").read_text())[1] == "123"
    for page in pages.glob("*.html"):
        assert "<img" not in page.read_text()
        assert not re.search(r'[", ]-?(nan|inf)[", ]', page.read_text())


def test_a_chart_matches_targets_by_name_and_never_fails_a_training(tmp_path):
    (tmp_path / "a.csv").write_text(
        "x,kind,p,q,w\n1,a,1,900,1\n2,a,2,800,1\n3,b,3,700,1\n4,b,4,600,1\n5,rare,5,500,0\n"
    )
    run(tmp_path, "train a.csv --target p,q --weights w --solver lbfgs -o m --report a.html")
    assert "There is no chart" in (tmp_path / "a.html").read_text()
    dots = []
    for order in ("p,q", "q,p"):
        run(tmp_path, f"evaluate m a.csv --rows 0:4 --target {order} --report b.html")
        dots.append(re.findall("<circle.*?>", (tmp_path / "b.html").read_text()))
    assert len(dots[0]) == 16
    assert dots[0] == dots[1]


def test_millions_of_rows_make_a_small_page(tmp_path, rng):
    np.save(tmp_path / "a.npy", rng.random((2_000_000, 2), np.float32))
    run(tmp_path, "neighbors a.npy -k 1 --device cpu -o found.npy --report a.html")
    run(tmp_path, "train a.npy --target 1 --hidden 2 --solver rprop --iterations 3 --device cpu -o m --report b.html")
    run(tmp_path, "cluster a.npy --radius 0.0005 --device cpu -o found.npy --report c.html")
    for page in (tmp_path / "a.html", tmp_path / "b.html", tmp_path / "c.html"):
        assert "of the 2000000 rows" in page.read_text()
        assert page.stat().st_size < 500_000


def test_the_profile_comes_as_text_json_and_a_trace(pages):
    done = run(pages, "neighbors a.csv --keep kind -o n.npz --profile --profile-json p.json --trace t.json")
    assert re.search(r"\n    search_\w+ +cpu float64 +1 ", done.stderr)
    (total,) = json.loads((pages / "p.json").read_text())["host"]
    assert total["seconds"] == pytest.approx(total["self_seconds"] + sum(node["seconds"] for node in total["children"]))
    events = json.loads((pages / "t.json").read_text())["traceEvents"]
    assert {"read_table", "build_index", "search"} <= {event["name"] for event in events if event["ph"] == "X"}


@pytest.mark.parametrize("option", ["--report a.csv", "--report m", "--trace absent/t.json"])
def test_a_report_overwrites_nothing_and_is_checked_first(pages, option):
    before = [(pages / name).read_bytes() for name in ("a.csv", "m")]
    words = [sys.executable, "-m", "tandem", *f"train a.csv --target y -o m {option}".split()]
    assert subprocess.run(words, cwd=pages, capture_output=True).returncode in (1, 2)
    assert [(pages / name).read_bytes() for name in ("a.csv", "m")] == before


def test_python_profiles_a_block_even_if_it_fails(rng, tmp_path):
    with pytest.raises(ValueError, match="already running"), tandem.profile() as profile:
        tandem.NearestNeighbors(device="cpu").fit(rng.random((500, 3))).kneighbors()
        with pytest.raises(RuntimeError, match="after its"):
            profile.as_dict()
        tandem.profile().__enter__()
    assert "search" in [node["name"] for node in profile.as_dict()["host"][0]["children"]]
    assert "The wall time is" in str(profile)
    profile.save_trace(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def test_estimators_show_a_summary_in_a_notebook(rng, tmp_path):
    frame, labels = pd.DataFrame(rng.random((60, 2)), columns=[HOSTILE, "b"]), np.array([HOSTILE, "b"] * 30)
    network = tandem.MLPClassifier(4, solver="lbfgs", max_iter=3)
    assert "stopped" not in network._repr_html_()
    network.fit(frame, labels).save(tmp_path / "m")
    shown = {
        "reached the limit of 3 iterations": network,
        "dense(4)": tandem.load(tmp_path / "m"),
        "euclidean": tandem.KNeighborsClassifier().fit(frame, labels),
    }
    for fact, estimator in shown.items():
        page = estimator._repr_mimebundle_()["text/html"]
        assert fact in page
        assert html.escape(HOSTILE) in page
        assert HOSTILE not in page
