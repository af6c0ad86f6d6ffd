"""The numbers of rows, where some were left out of a search."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class KeptRows:
    """The rising `numbers` of the rows that were kept, out of `total`."""

    numbers: NDArray[np.int64]
    total: int

    def others(self) -> NDArray[np.int64]:
        """The rising numbers of the rows that were left out."""
        return np.delete(np.arange(self.total), self.numbers)

    def renumbered(self, positions: NDArray[Any]) -> NDArray[Any]:
        """The numbers of the rows at these positions. The position -1 stays."""
        return np.where(positions < 0, -1, self.numbers[positions])

    def spread(self, values: NDArray[Any], filler: float) -> NDArray[Any]:
        """A row of values for every row, with `filler` in those that were left out."""
        rows = np.full((self.total, *values.shape[1:]), filler, values.dtype)
        rows[self.numbers] = values
        return rows

    def spread_starts(self, starts: NDArray[Any]) -> NDArray[Any]:
        """Where every row's list starts, with an empty list for a row that was left out."""
        return np.concatenate([[0], np.cumsum(self.spread(np.diff(starts), 0))])
