"""The two ways in which a method does not run on the GPU."""

from rushlight.errors import RushlightError


class Untranslatable(RushlightError):
    """`reason` is a clause about the method, such as "it uses aten::topk.values"."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The model cannot run on the GPU: {reason}.")
        self.reason = reason


class GpuFailure(RushlightError):
    """MLX raised. After that, the state of the sequence that was running is of no use."""


def require(holds: object, reason: str) -> None:
    if not holds:
        raise Untranslatable(reason)
