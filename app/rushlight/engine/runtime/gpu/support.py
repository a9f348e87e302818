"""Whether a method can be translated. This needs no MLX, and reads no weights."""

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.runtime.gpu.failures import GpuFailure as GpuFailure
from rushlight.engine.runtime.gpu.failures import Untranslatable as Untranslatable
from rushlight.engine.runtime.gpu.reading import read_method
from rushlight.engine.runtime.gpu.terms import TermGraph


def why_untranslatable(file: ProgramFile, method: str) -> str:
    """Empty if it can be."""
    try:
        read_method(file, method, TermGraph())
    except Untranslatable as error:
        return error.reason
    return ""
