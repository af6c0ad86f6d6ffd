"""`tandem pairs`, and distances with units in the other commands."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from astropy.coordinates import angular_separation
from command_line import on_ranks, refusal, run


@pytest.fixture
def sky(tmp_path, rng):
    """Two tables around RA 0, in which some rows have no position."""
    tables = []
    for name, rows in (("a", 300), ("b", 200)):
        table = pd.DataFrame({"ra": rng.uniform(-0.02, 0.02, rows) % 360, "dec": rng.uniform(40, 40.03, rows)})
        table = table.assign(w=rng.integers(1, 9, rows), reach=rng.uniform(0, 9, rows))
        table.loc[3::11, "ra"] = np.nan
        table.loc[5, "reach"] = np.nan
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        tables.append(table)
    return tables


def arcseconds(a, b):
    (ra, dec), (other_ra, other_dec) = (np.radians(table[["ra", "dec"]].values.T) for table in (a, b))
    return 3600 * np.degrees(angular_separation(ra[:, None], dec[:, None], other_ra, other_dec))


def result(folder, command):
    return pd.read_csv(io.StringIO(run(folder, command).stdout))


@pytest.mark.parametrize("tables", ["a.csv", "a.csv b.csv"])
def test_counts_on_the_sky(tmp_path, sky, tables, device):
    a, b = sky if "b.csv" in tables else (sky[0], sky[0])
    separations, weights = arcseconds(a, b), np.outer(a["w"], b["w"])
    counted = np.triu(np.ones_like(weights, bool), 1) if a is b else True
    bins = [counted & (low < separations) & (separations <= high) for low, high in ((2, 10), (10, 60))]
    counts = result(tmp_path, f"pairs {tables} --edges 2arcsec,10arcsec,1arcmin --weights w --device {device}")
    assert list(counts) == ["low", "high", "pairs", "weighted"]
    assert counts[["low", "high"]].values.tolist() == [[2, 10], [10, 60]]
    assert counts[["pairs", "weighted"]].values.tolist() == [[chosen.sum(), weights[chosen].sum()] for chosen in bins]


def test_a_bin_holds_its_high_edge_in_a_box(tmp_path):
    np.save(tmp_path / "ring.npy", np.arange(8.0)[:, None])
    assert run(tmp_path, "pairs ring.npy --box 8 --edges 1,2,4").stdout == "low,high,pairs\n1,2,8\n2,4,12\n"


@pytest.mark.parametrize("tables", ["a.csv", "a.csv b.csv"])
@pytest.mark.parametrize("reach", ["--radius 6arcsec", "--radii reach --radii-unit arcsec"])
def test_lists_on_the_sky(tmp_path, sky, tables, reach):
    a, b = sky if "b.csv" in tables else (sky[0], sky[0])
    separations, radii = arcseconds(a, b), a["reach"].values if "radii" in reach else np.full(len(a), 6.0)
    is_pair = separations <= radii[:, None]
    if a is b:
        is_pair &= radii[:, None] > radii if "radii" in reach else np.triu(is_pair, 1)
    pairs = result(tmp_path, f"pairs {tables} {reach}")
    assert sorted(pairs[["i", "j"]].values.tolist()) == np.argwhere(is_pair).tolist()
    np.testing.assert_allclose(pairs["distance"], separations[pairs["i"], pairs["j"]], rtol=0, atol=1e-8)
    run(tmp_path, f"pairs {tables} {reach} -o pairs.npz")
    assert np.array_equal(np.load(tmp_path / "pairs.npz")["j"], pairs["j"])


def test_a_table_may_be_empty(tmp_path, sky):
    (tmp_path / "none.csv").write_text("ra,dec,w\n")
    for tables in ("none.csv", "none.csv a.csv", "a.csv none.csv"):
        assert run(tmp_path, f"pairs {tables} --edges 1,2 --weights w").stdout == "low,high,pairs,weighted\n1,2,0,0\n"
        assert run(tmp_path, f"pairs {tables} --radius 1").stdout == "i,j,distance\n"


def test_rows_are_numbered_as_in_the_file(tmp_path):
    (tmp_path / "t.csv").write_text("x,y,kind\n0,0,a\n0,1,b\n,,b\n0,2,a\n0,3,b\n")
    assert run(tmp_path, "pairs t.csv --radius 2 --where kind=b").stdout == "i,j,distance\n1,4,2\n"
    assert run(tmp_path, "pairs t.csv --radius 0.5").stdout == "i,j,distance\n"


@pytest.mark.parametrize("tables", ["a.csv", "a.csv b.csv"])
@pytest.mark.parametrize("job", ["--log-edges 1arcsec:1arcmin:4 --weights w", "--radii reach --radii-unit arcsec"])
def test_ranks_write_the_same_file(tmp_path, sky, tables, job):
    command = f"pairs {tables} {job} --device cpu"
    on_ranks(tmp_path, 3, f"{command} -o ranks.csv")
    assert (tmp_path / "ranks.csv").read_text() == run(tmp_path, command).stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("pairs a.csv", "give one of"),
        ("pairs a.csv --edges 2,1", "--edges: the edges must rise, but 1 follows 2"),
        ("pairs a.csv --log-edges 0:1:3", "above 0"),
        ("pairs a.csv --radius=-2", "0 or more"),
        ("pairs a.csv --columns w,reach --edges 1arcsec,2arcsec", "the metric is euclidean"),
        ("pairs a.csv --columns ra,dec --radius 5km", "on the sky"),
        ("neighbors a.csv --columns ra,dec --radius 1arcsec", "pass --metric haversine"),
        ("train a.csv --target w --method knn --radius 1km -o model", "pass --metric haversine"),
    ],
)
def test_bad_usage_gets_one_line(tmp_path, sky, command, message):
    assert message in refusal(tmp_path, command)


def test_other_commands_take_units(tmp_path):
    (tmp_path / "t.csv").write_text("lat,lon,t\n0,0,1\n0,0.01,3\n0,0.03,8\n")
    places = "t.csv --columns lat,lon --metric haversine"
    for options in ("--radius 2km", "--radius 2km -k 2"):
        found = result(tmp_path, f"neighbors {places} {options}")
        assert found["row"].tolist() == [1, 0, -1]
        np.testing.assert_allclose(found["distance"][:2], 1.11195080, rtol=1e-8)
    assert result(tmp_path, f"neighbors {places} --radius 80arcsec --count")["count"].tolist() == [1, 2, 1]
    run(tmp_path, f"neighbors {places} --save-index saved")
    assert result(tmp_path, "neighbors saved --radius 1arcmin")["distance"][0] == pytest.approx(0.6)
    compared = run(tmp_path, f"compare neighbors {places} --radius 2km --against cpu --json").stdout
    assert json.loads(compared)["neighbors"] == 2
    run(tmp_path, f"train {places} --target t --method knn --radius 2000m -o model")
    assert result(tmp_path, "predict model t.csv")["prediction"].tolist() == [2, 2, 8]
