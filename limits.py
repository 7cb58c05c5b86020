"""The largest inputs that Reins accepts. Each is checked before anything is allocated."""

from .errors import ReinsError

MAX_SIDE = 16_384
MAX_FRAMES = 10_000
MAX_CONTROLS = 64
MAX_TEXT = 1_000_000
MAX_POSE_TEXT = 100_000_000  # about all that ComfyUI takes in one request
# Sides and frames multiply, so a picture that Reins has to make is also bounded as a whole.
MAX_PIXELS = 2**31


def check_size(name: str, frames: int, height: int, width: int) -> None:
    if min(frames, height, width) < 1:
        raise ReinsError(f"`{name}` is empty ({frames} images of {width}x{height}). Connect at least one image.")
    if max(height, width) > MAX_SIDE:
        raise ReinsError(f"`{name}` is {width}x{height}; the limit is {MAX_SIDE:,} px a side. Scale it down.")
    if frames > MAX_FRAMES:
        raise ReinsError(f"`{name}` has {frames:,} frames; the limit is {MAX_FRAMES:,}. Split the job.")
    if frames * height * width > MAX_PIXELS:
        raise ReinsError(
            f"`{name}` would hold {frames:,} frames of {width}x{height}; the limit is {MAX_PIXELS:,} pixels in all. "
            "Split the job or scale it down."
        )


def check_text(name: str, text: str, limit: int = MAX_TEXT) -> None:
    if len(text) > limit:
        raise ReinsError(f"`{name}` has {len(text):,} characters; the limit is {limit:,}. Shorten it.")
