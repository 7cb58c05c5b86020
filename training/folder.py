"""Find a folder's pictures, captions and hints, and report every fault in it at once."""

import json
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import charset_normalizer

from ..errors import ReinsError
from ..limits import MAX_SIDE
from ..pictures.files import read_rgb

PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".avif")
HINTS = "hints"
ENCODINGS = ["utf_8", "utf_16"]  # a caption is too short to tell one code page from another
SHOWN = 40


class Item(NamedTuple):
    picture: Path
    hint: Path | None
    caption: str


def _text(path: Path) -> str:
    # At the usual threshold, a caption that is mostly symbols would be taken for a wrong decoding.
    text = charset_normalizer.from_bytes(path.read_bytes(), cp_isolation=ENCODINGS, threshold=100).best()
    if text is None:
        raise ReinsError(f"{path} is not UTF-8. Save it again as UTF-8: in Notepad, under Save As, Encoding.")
    return str(text).lstrip("\ufeff")


def _by_stem(folder: Path, endings: tuple[str, ...], faults: list[str]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        parts = path.relative_to(folder).parts
        if path.suffix.lower() in endings and parts[0] != HINTS and not any(part.startswith(".") for part in parts):
            first = found.setdefault(path.relative_to(folder).with_suffix("").as_posix().lower(), path)
            if first != path:
                faults.append(f"{first} and {path} have the same name. Rename one.")
    return found


def _captioned(folder: Path, with_hints: bool, faults: list[str]) -> Iterator[Item]:
    pictures, captions = _by_stem(folder, PICTURES, faults), _by_stem(folder, (".txt",), faults)
    hints = _by_stem(folder / HINTS, PICTURES, faults) if with_hints else {}
    if pictures and with_hints and not hints:
        raise ReinsError(
            f"{folder} has no hints. Put them in {folder / HINTS}, named as the pictures, or name an annotator."
        )
    for others in (captions, hints):
        faults += [f"{path} has no picture of the same name." for stem, path in others.items() if stem not in pictures]
    for stem, picture in pictures.items():
        if with_hints and stem not in hints:
            faults.append(f"{picture} has no hint in {folder / HINTS}.")
        if stem not in captions:
            faults.append(f"{picture} has no .txt caption. An empty file will do.")
        try:
            yield Item(picture, hints.get(stem), " ".join(_text(captions[stem]).split()) if stem in captions else "")
        except ReinsError as error:
            faults.append(str(error))


def _entries(listing: Path) -> Iterator[tuple[str, str]]:
    """Each entry's place and JSON: an object a line, or one list of them."""
    text = _text(listing)
    if not text.lstrip().startswith("["):
        return ((f"line {n}", line) for n, line in enumerate(re.split("\r\n?|\n", text), start=1) if line.strip())
    try:
        return ((f"entry {n}", json.dumps(entry)) for n, entry in enumerate(json.loads(text), start=1))
    except ValueError as error:
        raise ReinsError(f"{listing} is not JSON: {error}. Correct it.") from None


def _listed(listing: Path, with_hints: bool, faults: list[str]) -> Iterator[Item]:
    """fill50k's layout, in which `source` is the hint."""
    for place, text in _entries(listing):
        try:
            entry = json.loads(text)
            picture = listing.parent / entry["target"].replace("\\", "/")
            hint = listing.parent / entry["source"].replace("\\", "/") if with_hints else None
            yield Item(picture, hint, " ".join(entry["prompt"].split()))
        except (ValueError, KeyError, TypeError, AttributeError):
            faults.append(f'{listing}, {place}, should be {{"source": "...", "target": "...", "prompt": "..."}}.')


def _check(item: Item) -> tuple[int, int] | str:
    """The picture's size, or what is wrong. Only decoding all of it finds a file that was cut short."""
    try:
        size = read_rgb(item.picture, "white").size
        if item.hint and (other := read_rgb(item.hint, "black").size) != size:
            return f"{item.hint} is {other[0]}x{other[1]}, but its picture is {size[0]}x{size[1]}. Make them the same."
    except ReinsError as error:
        return str(error)
    return size if max(size) <= MAX_SIDE else f"{item.picture} is over {MAX_SIDE:,} px a side. Scale it down."


def scan(folder: Path, with_hints: bool) -> list[tuple[Item, tuple[int, int]]]:
    """Each item with its picture's (width, height)."""
    faults: list[str] = []
    if (folder / "prompt.json").is_file():
        items = list(_listed(folder / "prompt.json", with_hints, faults))
    else:
        items = list(_captioned(folder, with_hints, faults))
    with ThreadPoolExecutor(4) as pool:
        sizes = list(pool.map(_check, items))
    faults += [size for size in sizes if isinstance(size, str)]
    if faults:
        more = [f"... and {len(faults) - SHOWN} more."] * (len(faults) > SHOWN)
        raise ReinsError("\n".join([f"{folder} cannot be trained on yet:", *faults[:SHOWN], *more]))
    if not items:
        raise ReinsError(f"There are no pictures in {folder}. Give a folder of pictures with .txt captions.")
    return [(item, size) for item, size in zip(items, sizes, strict=True) if not isinstance(size, str)]


def bucket(size: tuple[int, int], side: int) -> tuple[int, int]:
    """The (width, height) in multiples of 64 nearest to this shape, with an area of about side x side."""
    stretch = min(max(size[0] / size[1], 1 / 4), 4) ** 0.5
    return max(round(side * stretch / 64), 1) * 64, max(round(side / stretch / 64), 1) * 64
