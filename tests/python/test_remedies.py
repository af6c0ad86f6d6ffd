"""An error's remedy is in Python's words, not the command line's."""

import lzma
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tandem

ROOT = Path(__file__).resolve().parents[2]
PHRASES = re.findall(r'^    \{"([^"]+)", "', (ROOT / "python/binding/errors.cpp").read_text(), re.MULTILINE)


def message_of(call, *arguments):
    with pytest.raises(ValueError) as raised:
        call(*arguments)
    assert " --" not in str(raised.value)
    return str(raised.value)


@pytest.mark.parametrize(
    ("content", "remedy"),
    [
        (b"gr\xf6\xdfe,b\n1,2\n", "encoding='windows-1252'"),
        (b"a,b\n1,2\n3,x\n", "name it in read_table's missing_values"),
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
    assert "set missing='fill'" in message_of(model.predict, rows.assign(kind="c"))


def test_every_phrase_ends_a_message_of_the_library():
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*") if path.suffix in (".h", ".cpp"))
    messages = re.sub(r'"\n *"', "", sources)  # A long message is several literals.
    assert len(PHRASES) > 10
    assert [phrase for phrase in PHRASES if not re.search(re.escape(phrase) + r'( \{\d?\}|\))?"', messages)] == []


@pytest.mark.parametrize("name", ["--missing", *PHRASES])
def test_the_users_own_text_is_not_rewritten(tmp_path, name):
    path = tmp_path / f"{name}.csv"
    path.write_text(f'id,"{name}"\n1,2\n3,4\n5,"{name}"\n')
    with pytest.raises(ValueError) as raised:
        tandem.read_array(path)
    shown = name if len(name) <= 48 else name[:48] + "..."
    assert str(raised.value).startswith(f"{path}, line 4, column 1 ('{shown}'): '{shown}' is not a number")
    assert str(raised.value).endswith("name it in read_table's missing_values")
