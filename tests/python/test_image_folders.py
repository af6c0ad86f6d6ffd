"""Folders of image files, as people save them."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tandem


def save(folder, name, pixels, mode=None, **options):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    image = Image.fromarray(pixels)
    (image.convert(mode) if mode else image).save(folder / name, **options)


def command(folder, words):
    return subprocess.run([sys.executable, "-m", "tandem", *words.split()], cwd=folder, capture_output=True, text=True)


@pytest.fixture
def grey(rng):
    return rng.integers(0, 256, (6, 9), np.uint8)


def test_every_way_to_save_a_grey_image_gives_the_same_pixels(tmp_path, grey):
    turned = Image.Exif()
    turned[0x0112] = 6  # A camera that was held on its side.
    save(tmp_path, "été/deep/turned.png", np.rot90(grey), exif=turned)
    for name, mode in {"a/1.png": "L", "a/2.PNG": "RGB", "a/3.png": "RGBA", "b/4.gif": "P", "b/5.tif": "LA"}.items():
        save(tmp_path, name, grey, mode)
    for name in (".DS_Store", "a/Thumbs.db", "a/._1.png", "__MACOSX/a/1.png", ".ipynb_checkpoints/1.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(b"clutter")
    images, labels, files = tandem.read_images(tmp_path)
    assert images.dtype == np.uint8
    np.testing.assert_array_equal(images, [grey] * 6)
    assert labels.tolist() == ["a", "a", "a", "b", "b", "été"]
    assert files[::5] == ["a/1.png", "été/deep/turned.png"]
    np.testing.assert_array_equal(tandem.read_images(tmp_path, channels=3).images[0], np.dstack([grey] * 3))


def test_no_colour_transparency_or_depth_is_lost(tmp_path, grey):
    colour = np.dstack([grey, grey[::-1], 255 - grey, grey // 2])
    save(tmp_path, "mixed/1.png", grey)
    save(tmp_path, "mixed/2.png", colour)
    images, labels, _ = tandem.read_images(tmp_path / "mixed")
    assert labels is None
    np.testing.assert_array_equal(images, [np.dstack([grey, grey, grey, np.full_like(grey, 255)]), colour])
    with pytest.raises(ValueError, match="need 4 channels, not 1"):
        tandem.read_images(tmp_path / "mixed", channels=1)
    save(tmp_path, "deep/1.png", grey.astype(np.uint16) * 257)
    save(tmp_path, "deep/2.tif", grey.astype(np.float32) / 7)
    np.testing.assert_array_equal(tandem.read_images(tmp_path / "deep").images, [grey * 257.0, grey / np.float32(7)])


FAULTS = {
    "'b/x.png' has 6 x 9 pixels": lambda folder, grey: save(folder, "b/x.png", grey.T),
    "'b/x.png' has more than 8 bits": lambda folder, grey: save(folder, "b/x.png", grey.astype(np.uint16)),
    "'x.png' lies beside the subfolders": lambda folder, grey: save(folder, "x.png", grey),
    "'a/x.txt' cannot be read as an image": lambda folder, grey: (folder / "a/x.txt").write_text("notes"),
    "'a/x.eps' cannot be read as an image": lambda folder, grey: save(folder, "a/x.eps", grey),
    "'a/x.png' cannot be read": lambda folder, _: (folder / "a/x.png").write_bytes(
        (folder / "a/0.png").read_bytes()[:60]
    ),
    "'a/x.tif' .* has 2 frames": lambda folder, grey: save(
        folder, "a/x.tif", grey, save_all=True, append_images=[Image.fromarray(grey)]
    ),
    "'1' and '1.0' are one number": lambda folder, grey: [save(folder, f"{name}/x.png", grey) for name in (1, 1.0)],
    "a link to a folder that holds it": lambda folder, grey: (folder / "a/loop").symlink_to(folder),
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_file_that_does_not_belong_is_named(tmp_path, grey, message):
    for name in ("a/0.png", "b/1.png"):
        save(tmp_path, name, grey)
    FAULTS[message](tmp_path, grey)
    with pytest.raises(ValueError, match=message):
        tandem.read_images(tmp_path)
    with pytest.raises(ValueError, match=message):
        tandem.read_array(tmp_path)


def test_the_command_trains_on_a_folder_and_names_the_files_that_it_predicts_for(tmp_path, rng):
    for number in range(120):
        pixels = rng.integers(0, 60, (8, 10, 3), np.uint8)
        label = ("row", "column")[number % 2]
        pixels[(number % 7 + 1, ...) if label == "row" else (..., number % 7 + 1, slice(None))] += 150
        save(tmp_path, f"train/{label}/{number}.png", pixels)
        if number < 2:
            save(tmp_path, f"grey/={label}.png", pixels[..., 0])
    trained = command(tmp_path, "train train --effort quick --device cpu -o m.tandem")
    assert "The model beats a constant" in trained.stdout and "8 x 10 x 3" in trained.stdout, trained.stderr
    assert '"accuracy":1' in command(tmp_path, "evaluate m.tandem train --json").stdout
    predicted = command(tmp_path, "predict m.tandem grey")
    assert predicted.stdout == "file,prediction\n'=column.png,column\n'=row.png,row\n", predicted.stderr

    images, labels, _ = tandem.read_images(tmp_path / "train")
    model = tandem.CNNClassifier(effort="quick", device="cpu").fit(images, labels)
    np.testing.assert_array_equal(model.predict_proba(images), tandem.load(tmp_path / "m.tandem").predict_proba(images))
    save(tmp_path, "turned/1.png", images[0].swapaxes(0, 1))
    assert "10 x 8 x 3, but the network takes 8 x 10 x 3" in command(tmp_path, "predict m.tandem turned").stderr


def test_subfolders_that_are_numbers_are_classes(tmp_path, rng):
    for number in range(12):
        for folder, names in {"whole": (1, 2, 10), "parts": (0.5, 1.5, 10)}.items():
            save(tmp_path, f"{folder}/{names[number % 3]}/{number}.png", rng.integers(0, 256, (4, 4), np.uint8))
    assert '"task":"classify"' in command(tmp_path, "train parts --iterations 1 -o m.tandem --json").stdout
    command(tmp_path, "train whole --iterations 1 -o m.tandem")
    assert tandem.load(tmp_path / "m.tandem").classes_.tolist() == [1, 2, 10]
    assert tandem.read_images(tmp_path / "whole").labels.tolist() == [1] * 4 + [10] * 4 + [2] * 4


def test_the_parts_of_a_data_set_are_no_classes(tmp_path, grey):
    for name in ("train/cat/1.png", "test/cat/2.png"):
        save(tmp_path, name, grey)
    with pytest.raises(ValueError, match="parts of a data set, not classes; give one of them, such as 'train'"):
        tandem.read_images(tmp_path)


def test_labels_are_found_by_their_files_names(tmp_path):
    for number in range(60):
        save(tmp_path, f"shades/{number}.png", np.full((4, 4), 4 * number, np.uint8))
    lines = [f"{number}{'.png' * (number % 2)},{number / 7}\n" for number in reversed(range(70))]
    training = "train shades --labels values.csv --task regress --effort quick -o m.tandem"
    for text, message in {
        "".join(lines[:-1]): "no row for the image '0.png'",
        "".join(lines + lines[:1]): "'69.png' is named twice",
        "1\n" * 60: "one column must have each file's name",
        "".join(f"{number / 7},{number}.png\n" for number in range(60)): "",
        "".join(lines): "",
    }.items():
        (tmp_path / "values.csv").write_text(("file,value\n" if "," in text else "") + text)
        done = command(tmp_path, training)
        assert message in done.stderr and done.returncode == bool(message), done.stderr
    assert tandem.load(tmp_path / "m.tandem").predict(np.full((1, 4, 4), 84)) == pytest.approx([3], abs=0.1)
