"""The error that users see."""


class ReinsError(ValueError):
    """A mistake in a file, picture or setting. The message names the cause and the cure."""
