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

    @property
    def classifies(self) -> bool:
        return self.y.dtype.kind != "f"

    def split(self) -> tuple["Table", "Table"]:
        held = np.arange(len(self.y)) % 5 == 4
        return (
            Table(self.name, self.x[~held], self.y[~held]),
            Table(self.name, self.x[held], self.y[held]),
        )


def public_tables(folder: Path) -> Iterator[Table]:
    casp = np.loadtxt(folder / "casp/CASP.csv", delimiter=",")
    yield Table("casp", casp[:, 1:], casp[:, 0])
    letter = np.loadtxt(folder / "letter/letter-recognition.data", str, delimiter=",")
    yield Table("letter", letter[:, 1:].astype(float), letter[:, 0])
    magic = np.loadtxt(folder / "magic/magic04.data", str, delimiter=",")
    yield Table("magic", magic[:, :-1].astype(float), magic[:, -1])
    sample = np.vstack([np.loadtxt(folder / f"sdss-mgs/SDSS_MGS.{part}") for part in ("train", "test")])
    yield Table("SDSS main sample", sample[:, 1:10], sample[:, 0])

    sky = np.load(folder / "sdss-redshift/sdss_galaxy_colors.npy")
    bands, is_galaxy = np.column_stack([sky[band] for band in "ugriz"]), sky["spec_class"] == b"GALAXY"
    colours = np.column_stack([-np.diff(bands), sky["r"]])
    yield Table("SDSS redshift from ugriz", bands[is_galaxy], sky["redshift"][is_galaxy])
    yield Table("SDSS redshift from colours", colours[is_galaxy], sky["redshift"][is_galaxy])
    yield Table("SDSS galaxy or quasar", bands, sky["spec_class"].astype(str))

    for colour in ("white", "red"):
        wine = np.loadtxt(folder / f"wine-quality/winequality-{colour}.csv", delimiter=";", skiprows=1)
        yield Table(f"{colour} wine", wine[:, :-1], wine[:, -1])
