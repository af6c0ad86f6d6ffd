"""Writes an example's made-up data to the current folder. usage: make_data.py NAME, which is a function below."""

import sys

import numpy as np
from numpy.typing import NDArray
from scipy.io import savemat
from sklearn.datasets import load_digits

rng = np.random.default_rng(0)


def save_csv(name: str, prefix: str, **columns: NDArray[np.float64]) -> None:
    rows = np.column_stack([np.arange(len(next(iter(columns.values())))), *columns.values()])
    formats = [prefix + "%d"] + ["%.10g"] * len(columns)
    np.savetxt(name, rows, formats, ",", header=",".join(["id", *columns]), comments="")


def galaxies() -> None:
    """A break in each spectrum moves through the bands with redshift. The first three new objects have odd colours."""
    for name, count in (("known.csv", 4000), ("new.csv", 1000)):
        redshift = rng.uniform(0.02, 0.7, (count, 1))
        wavelengths = np.array([355, 475, 622, 763, 905]) / (1 + redshift)
        bands = 18 + 2 * redshift + 2 / (1 + np.exp((wavelengths - 400) / 40)) + rng.normal(0, 0.5, (count, 1))
        bands += rng.normal(0, 0.02, bands.shape)
        if name == "new.csv":
            bands[:3] += [[-2, 0, 1, 0, 0], [0, 2, 0, -1, 0], [0, 0, 0, 2, -1]]
        save_csv(name, "g", **dict(zip("ugriz", bands.T, strict=True)), redshift=redshift[:, 0])


def catalogues() -> None:
    """The second has 800 of the first's stars, each off by about 0.1 arcseconds, and 200 of its own."""
    ra, dec = rng.uniform(-1, 1, 5200) % 360, rng.uniform(60, 62, 5200)
    save_csv("optical.csv", "o", ra=ra[:5000], dec=dec[:5000])
    errors = rng.normal(0, 0.1 / 3600, (2, 1000))
    save_csv("infrared.csv", "i", ra=ra[4200:] + errors[0], dec=dec[4200:] + errors[1])


def earthquakes() -> None:
    """Two faults and three swarms, among 500 scattered events. Later there is one in each swarm, and one far off."""
    along = rng.uniform(0, 1, (2, 1500))
    arc = np.column_stack([38 + 2.4 * np.sin(np.pi * along[0]), 24 + 4 * np.cos(np.pi * along[0])])
    line = np.column_stack([35.2 + 1.4 * along[1], 20.5 + 8 * along[1]])[:1000]
    centres = np.array([[38.8, 24], [37.2, 21.5], [40.6, 28.6]])
    groups = [fault + rng.normal(0, 0.07, fault.shape) for fault in (arc, line)]
    groups += [rng.normal(centre, 0.14, (count, 2)) for centre, count in zip(centres, (600, 300, 200), strict=True)]
    lat, lon = np.vstack([*groups, rng.uniform([34.5, 19], [41.5, 30], (500, 2))]).T
    save_csv("earthquakes.csv", "e", lat=lat, lon=lon, magnitude=2 + rng.exponential(0.43, len(lat)))
    lat, lon = np.vstack([centres, [30, 10]]).T
    save_csv("later.csv", "n", lat=lat, lon=lon)


def simulations() -> None:
    """The range of a projectile that is thrown from a height."""
    speed, angle, height = rng.uniform([5, 10, 0], [30, 80, 10], (1500, 3)).T
    up, along = speed * np.sin(np.radians(angle)), speed * np.cos(np.radians(angle))
    reach = along * (up + np.sqrt(up**2 + 2 * 9.81 * height)) / 9.81
    save_csv("runs.csv", "", speed=speed, angle=angle, height=height, reach=reach)


def digits() -> None:
    """scikit-learn's copy of Alpaydin and Kaynak's handwritten digits, in the layout of simpleNN's files."""
    images, labels = load_digits(return_X_y=True)
    for name, rows in (("digits.mat", slice(1400)), ("digits.t.mat", slice(1400, None))):
        savemat(name, {"Z": images[rows] * 15, "y": labels[rows, None].astype(float)})


if __name__ == "__main__":
    {job.__name__: job for job in (galaxies, catalogues, earthquakes, simulations, digits)}[sys.argv[1]]()
