"""Rushlight runs ExecuTorch language models on a laptop. Its submodules are private."""

from rushlight.errors import RushlightError

__all__ = ["RushlightError", "__version__"]

__version__ = "0.1.0"
