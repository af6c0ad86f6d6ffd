"""The public tables that the defaults are judged on. Row i is a test row when i % 5 == 4."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass
class Table:
    name: str
    x: NDArray[np.float64]
    y: NDArray[Any]
    # scikit-learn 1.2.1's lowest and highest test score over three seeds: 64, 64 ReLU units, 50 epochs of Adam.
    published: tuple[float, float]

    @property
    def classifies(self) -> bool:
        return self.y.dtype.kind != "f"

    def split(self) -> tuple["Table", "Table"]:
        held = np.arange(len(self.y)) % 5 == 4
        return (
            Table(self.name, self.x[~held], self.y[~held], self.published),
            Table(self.name, self.x[held], self.y[held], self.published),
        )


def public_tables(folder: Path) -> Iterator[Table]:
    casp = np.loadtxt(folder / "casp/CASP.csv", delimiter=",")
    yield Table("casp", casp[:, 1:], casp[:, 0], (0.547, 0.558))
    letter = np.loadtxt(folder / "letter/letter-recognition.data", str, delimiter=",")
    yield Table("letter", letter[:, 1:].astype(float), letter[:, 0], (0.937, 0.942))
    magic = np.loadtxt(folder / "magic/magic04.data", str, delimiter=",")
    yield Table("magic", magic[:, :-1].astype(float), magic[:, -1], (0.857, 0.867))
    sample = np.vstack([np.loadtxt(folder / f"sdss-mgs/SDSS_MGS.{part}") for part in ("train", "test")])
    yield Table("SDSS main sample", sample[:, 1:10], sample[:, 0], (0.850, 0.851))

    sky = np.load(folder / "sdss-redshift/sdss_galaxy_colors.npy")
    bands, is_galaxy = np.column_stack([sky[band] for band in "ugriz"]), sky["spec_class"] == b"GALAXY"
    colours = np.column_stack([-np.diff(bands), sky["r"]])
    yield Table("SDSS redshift from ugriz", bands[is_galaxy], sky["redshift"][is_galaxy], (0.679, 0.684))
    yield Table("SDSS redshift from colours", colours[is_galaxy], sky["redshift"][is_galaxy], (0.682, 0.698))
    yield Table("SDSS galaxy or quasar", bands, sky["spec_class"].astype(str), (0.985, 0.987))

    for colour, published in (("white", (0.409, 0.433)), ("red", (0.370, 0.403))):
        wine = np.loadtxt(folder / f"wine-quality/winequality-{colour}.csv", delimiter=";", skiprows=1)
        yield Table(f"{colour} wine", wine[:, :-1], wine[:, -1], published)
