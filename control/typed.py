"""Read numbers as people type and paste them."""

import re
import unicodedata

from ..errors import ReinsError
from ..limits import MAX_FRAMES, check_text

MAX_FACTOR = 10.0
LOOKALIKES = str.maketrans(
    {"、": ",", "。": ".", "−": "-", "–": "-", "\ufeff": "", "\u200b": ""} | dict.fromkeys("[](){}【】\"'“”", " ")
)
NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?%?")
COMMA_NUMBER = r"[+-]?[0-9]+(,[0-9]+)?%?"
COMMA_ITEM = re.compile(f"{COMMA_NUMBER}(:{COMMA_NUMBER})?")


def _items(name: str, text: str) -> list[str]:
    check_text(name, text)
    text = ":".join(part.strip() for part in unicodedata.normalize("NFKC", text).translate(LOOKALIKES).split(":"))
    groups = [item for group in text.replace(";", " ").split() if (item := group.strip(","))]
    commas = [group for group in groups if "," in group]
    if commas and all(COMMA_ITEM.fullmatch(group) for group in groups):
        # The commas could be decimal points.
        several = len(groups) > 1
        if ";" in text or ":" in text or (several and any(group.startswith("0,") for group in commas)):
            return [group.replace(",", ".") for group in groups]
        if several or not re.fullmatch("[01],[01]", commas[0]):
            raise ReinsError(
                f"`{name}`: {commas[0][:20]!r} could be one number or two. "
                "Write decimals with a point, or put a space after each separating comma."
            )
    return [item for group in groups for item in group.split(",") if item]


def _number(name: str, item: str, low: float, high: float) -> float:
    if not NUMBER.fullmatch(item):
        raise ReinsError(f"`{name}`: {item[:20]!r} is not a number. Write numbers such as 0.5, separated by commas.")
    value = float(item[:-1]) / 100 if item.endswith("%") else float(item)
    if not low <= value <= high:
        raise ReinsError(f"`{name}`: {item[:20]} is out of range. Use a number from {low:g} to {high:g}.")
    return value


def _bounded(name: str, text: str) -> list[str]:
    items = _items(name, text)
    if len(items) > MAX_FRAMES:
        raise ReinsError(f"`{name}` has {len(items):,} items; the limit is {MAX_FRAMES:,}. Shorten it.")
    return items


def numbers(name: str, text: str) -> tuple[float, ...]:
    return tuple(_number(name, item, -MAX_FACTOR, MAX_FACTOR) for item in _bounded(name, text))


def points(name: str, text: str) -> tuple[tuple[float, float], ...]:
    """`percent:factor` points, in order of percent. Two at one percent make a step."""
    found = []
    for item in _bounded(name, text):
        if item.count(":") != 1:
            raise ReinsError(f"`{name}`: {item[:20]!r} is not percent:factor. Write points such as 0:1, 0.6:1, 1:0.")
        percent, factor = item.split(":")
        found.append((_number(name, percent, 0, 1), _number(name, factor, -MAX_FACTOR, MAX_FACTOR)))
    return tuple(sorted(found, key=lambda point: point[0]))
