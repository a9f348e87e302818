"""The errors that are meant for the user's eyes."""


class RushlightError(Exception):
    """A failure whose message is shown to the user as it stands."""


class TooLong(RushlightError):
    """The prompt does not fit the model's context."""


class Cancelled(RushlightError):
    """The user stopped the work."""

    def __init__(self, message: str = "Stopped.") -> None:
        super().__init__(message)
