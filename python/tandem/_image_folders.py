"""A folder of image files, with a subfolder for each class, through Pillow."""

import importlib.util
import os
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_GREY_MODES = ("1", "L", "LA")
# What file managers and cameras leave beside images.
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")
_SPLITS = ("train", "training", "test", "testing", "val", "valid", "validation")
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NUMBER = re.compile(r"[-+]?(?=.{1,15}$)([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?")


class ImageFolder(NamedTuple):
    """The images of a folder, in the order of their paths."""

    images: NDArray[Any]  # (images, height, width) if all are grey, and otherwise (images, height, width, channels).
    # Each image's subfolder, as an integer if all are such. None if the images lie in the folder itself.
    labels: NDArray[Any] | None
    files: list[str]  # Their paths within the folder.


def _files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if folder.resolve() in above:
        raise ValueError(f"{os.fspath(folder)!r} is a link to a folder that holds it")
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or path.name.lower() in _CLUTTER:
            continue
        yield from _files_in(path, (*above, folder.resolve())) if path.is_dir() else [path]


def _pixels_of(path: Path) -> NDArray[Any]:
    """As (height, width, channels). Grey has one channel and colour three, with one more if it is see-through."""
    from PIL import Image, ImageOps

    if not path.is_file():
        raise ValueError("it is no plain file")
    # Pillow would start Ghostscript for PostScript.
    Image.init()
    with warnings.catch_warnings(), Image.open(path, formats=[name for name in Image.ID if name != "EPS"]) as stored:
        warnings.simplefilter("ignore")
        # A camera's further frame is a preview.
        if (frames := getattr(stored, "n_frames", 1)) > 1 and stored.format != "MPO":
            raise ValueError(f"it has {frames} frames; save each as a file of its own")
        image = ImageOps.exif_transpose(stored)
        if image.mode == "F" or image.mode.startswith("I"):
            return np.asarray(image, np.float32)[..., None]
        pixels = np.asarray(image.convert("LA" if image.mode in _GREY_MODES else "RGBA"))
    colours, alpha = pixels[..., :-1], pixels[..., -1:]
    if (colours == colours[..., :1]).all():
        colours = colours[..., :1]
    return colours if alpha.min() == 255 else np.concatenate([colours, alpha], axis=2)


def _with_channels(pixels: NDArray[Any], colours: int, has_alpha: bool) -> NDArray[Any]:
    own_colours = 1 if pixels.shape[2] <= 2 else 3
    parts = [np.repeat(pixels[..., :own_colours], colours // own_colours, axis=2)]
    if has_alpha:
        parts.append(pixels[..., own_colours:] if pixels.shape[2] > own_colours else np.full_like(pixels[..., :1], 255))
    return np.concatenate(parts, axis=2)


def _require_alike(names: list[str], kinds: list[str], remedy: str) -> None:
    usual, count = Counter(kinds).most_common(1)[0]
    if odd := [(name, kind) for name, kind in zip(names, kinds, strict=True) if kind != usual]:
        others = f" ({len(odd)} differ in all)" if len(odd) > 1 else ""
        raise ValueError(f"{odd[0][0]!r} has {odd[0][1]}, but {count} of the images have {usual}{others}; {remedy}")


def _labels_of(names: list[str]) -> NDArray[Any] | None:
    paths = [name.split("/") for name in names]
    if all(len(parts) == 1 for parts in paths):
        return None
    if loose := [parts[0] for parts in paths if len(parts) == 1]:
        raise ValueError(f"{loose[0]!r} lies beside the subfolders, so it has no class; move it")
    classes = sorted({parts[0] for parts in paths})
    if all(name.lower() in _SPLITS for name in classes) and any(len(parts) > 2 for parts in paths):
        raise ValueError(
            f"its subfolders are parts of a data set, not classes; give one of them, such as {classes[-1]!r}"
        )
    numbers: dict[float, str] = {}
    for name in filter(_NUMBER.fullmatch, classes):
        if (other := numbers.setdefault(float(name), name)) != name:
            raise ValueError(f"the subfolders {other!r} and {name!r} are one number; merge or rename them")
    labels = np.array([parts[0] for parts in paths])
    return labels.astype(np.int64) if all(map(_INTEGER.fullmatch, classes)) else labels


def read_folder(folder: Path, least_channels: int = 1) -> ImageFolder:
    """Its errors end a message that names the folder."""
    paths = [path.relative_to(folder) for path in _files_in(folder)]
    if not paths:
        raise ValueError("it has no files")
    names = [os.fsencode(path.as_posix()).decode(errors="backslashreplace") for path in paths]
    labels = _labels_of(names)
    images = []
    for path, name in zip(paths, names, strict=True):
        try:
            images.append(_pixels_of(folder / path))
        except MemoryError:
            raise
        except Exception as error:  # Pillow's decoders raise many kinds.
            raise ValueError(f"{name!r} cannot be read as an image: {error}") from None
    _require_alike(names, [f"{own.shape[1]} x {own.shape[0]} pixels (width x height)" for own in images], "resize them")
    depths = ["8 bits" if own.dtype == np.uint8 else "more than 8 bits" for own in images]
    _require_alike(names, [f"{depth} in a value" for depth in depths], "save them all in one way")

    counts = {own.shape[2] for own in images} | {least_channels}
    colours, has_alpha = (3 if max(counts) > 2 else 1), bool(counts & {2, 4})
    stack = np.stack([_with_channels(own, colours, has_alpha) for own in images])
    return ImageFolder(stack[..., 0] if stack.shape[3] == 1 else stack, labels, names)


def read_images(folder: str | os.PathLike[str], *, channels: int | None = None) -> ImageFolder:
    """Reads a folder of image files, with a subfolder for each class, as `images, labels, files`.

    There is one channel if every image is grey, and otherwise three. One more follows if any pixel is see-through. To
    read new images as those of a training were, give that training's `channels`.
    """
    if channels not in (None, 1, 2, 3, 4):
        raise ValueError(f"channels must be 1, 2, 3 or 4, not {channels!r}")
    if not Path(folder).is_dir():
        raise (NotADirectoryError if Path(folder).exists() else FileNotFoundError)(f"{os.fspath(folder)} is no folder")
    if importlib.util.find_spec("PIL") is None:
        raise ModuleNotFoundError("reading images needs Pillow: pip install 'tandem-ml[files]'")
    try:
        read = read_folder(Path(folder), channels or 1)
        if channels not in (None, found := read.images.shape[3] if read.images.ndim == 4 else 1):
            raise ValueError(f"its images need {found} channels, not {channels}")
    except ValueError as error:
        raise ValueError(f"cannot read {os.fspath(folder)} as a folder of images: {error}") from None
    return read
