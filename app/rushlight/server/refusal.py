"""A request that gets an error, in OpenAI's shape."""

from typing import Any

from rushlight.errors import RushlightError, TooLong


class Refusal(RushlightError):
    def __init__(self, status: int, code: str, message: str) -> None:
        super().__init__(message)
        self.status, self.code = status, code

    def as_json(self) -> dict[str, Any]:
        kind = "server_error" if self.status >= 500 else "invalid_request_error"
        return {"error": {"message": str(self), "type": kind, "param": None, "code": self.code}}


def refusal_of(error: Exception) -> Refusal:
    """An error for the user's eyes is the request's fault, unless it says otherwise."""
    if isinstance(error, Refusal):
        return error
    if isinstance(error, TooLong):
        return Refusal(400, "context_length_exceeded", str(error))
    if isinstance(error, RushlightError):
        return Refusal(400, "invalid_request", str(error))
    return Refusal(500, "internal_error", f"Something unexpected went wrong: {error!r}")
