"""The part of a loaded file that all its sequences share."""

from rushlight.engine import _native
from rushlight.engine.multimodal.encoders import Encoders
from rushlight.engine.multimodal.input_embedding import InputEmbedding
from rushlight.engine.pte.contract import EMBEDDING, Contract
from rushlight.engine.pte.program_file import ProgramFile, ProgramMethod
from rushlight.engine.pte.records import TensorSpec
from rushlight.engine.runtime.draft_support import why_no_drafts
from rushlight.engine.runtime.head import load_decoder
from rushlight.engine.runtime.sequence_state import SharedDecoder


class Weights:
    """The loaded methods. The file kinds differ only in how ids become the decoder's inputs."""

    def __init__(
        self, file: ProgramFile, contract: Contract, progress: _native.Progress | None = None
    ) -> None:
        self.contract = contract
        method, self.head = load_decoder(file, contract, progress)
        self.decoder = SharedDecoder(method)
        takes_embeddings = contract.kind != "text"
        self.embedding = InputEmbedding(file) if takes_embeddings else None
        self.encoders = Encoders(file, contract) if takes_embeddings else None
        self.why_no_drafts = why_no_drafts(file, contract, method.state, has_head=bool(self.head))
        self.id_limit = id_limit(file, contract)
        self.is_quantized = method.is_quantized or bool(self.head and self.head.method.is_quantized)
        self.memory = file.total_size
        """In bytes. Packing keeps a weight's size, and mapped tables count whole."""
        origin = (each for part in file.parts for each in (part.path.resolve(), *part.version))
        self.identity = repr((*origin, method.vector_path, _native.BUILD))
        """Differs wherever the same tokens might leave other bytes in the cache."""


def id_limit(file: ProgramFile, contract: Contract) -> int:
    takes_ids = file.methods[contract.decoder if contract.kind == "text" else EMBEDDING]
    return min([contract.vocabulary, *_embedding_rows(takes_ids)])


def _embedding_rows(method: ProgramMethod) -> list[int]:
    """The sizes of the tables that the token ids index."""
    tables = [
        method.value(step.arguments[0])
        for step in method.instructions
        if "::embedding" in step.name and method.input_indices[0] in step.arguments
    ]
    return [table.shape[0] for table in tables if isinstance(table, TensorSpec) and table.shape]
