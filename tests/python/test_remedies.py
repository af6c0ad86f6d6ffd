"""An error's remedy is in Python's words, not the command line's."""

import lzma

import numpy as np
import pandas as pd
import pytest

import tandem


def message_of(call, *arguments):
    with pytest.raises(ValueError) as raised:
        call(*arguments)
    assert " --" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (b"gr\xf6\xdfe,b\n1,2\n", "encoding='windows-1252'"),
        (b"a,b\n1,2\n3,x\n", "drop column 1"),
        (lzma.compress(b"1,2\n"), "unpack it with xz -d FILE"),
    ],
    ids=["encoding", "text", "packed"],
)
def test_reading_a_table(tmp_path, content, remedy):
    (tmp_path / "table.csv").write_bytes(content)
    assert remedy in message_of(tandem.read_array, tmp_path / "table.csv")


def test_fitting_and_predicting():
    rows, y = pd.DataFrame({"size": np.arange(8.0), "kind": ["a", "b"] * 4}), np.arange(8.0)
    assert "use a classifier" in message_of(tandem.MLPRegressor(loss="cross_entropy").fit, rows, y)
    model = tandem.MLPRegressor().fit(rows, y)
    assert "fit with missing='fill'" in message_of(model.predict, rows.assign(kind="c"))
