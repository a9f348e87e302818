"""Damage that shows in the bytes of the weights, with no other model to compare them with."""

import hashlib
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import ByteRange
from rushlight.lab.sweep.results import Cell, verdict
from rushlight.lab.sweep.stored_weights import StoredMatrix
from rushlight.lab.sweep.subject import Subject

_BLOCK = 4096
# Longer than any row, since a trained model may have a dead neuron.
_LONGEST_BLANK = 32_768
_PIECE = 2**24
_HASH = re.compile("[0-9a-f]{64}$")
_SAMPLE = 2**16
# Rounding to 4 bits uses about 16 values, and to 8 bits over a hundred.
_FEWEST_LEVELS = {4: 9, 8: 33}
_MOST_NAMED = 3


def check_weights(subject: Subject) -> Cell:
    file, matrices = subject.file, subject.matrices
    tables = _tables(file)
    problems = [
        *_blanks(subject, [*matrices, *tables]),
        *_not_finite(file, matrices),
        *_too_coarse(file, matrices),
    ]
    altered, hashed = _altered(file)
    problems += altered
    if (more := len(problems) - _MOST_NAMED) > 0:
        problems[_MOST_NAMED:] = [f"There are {more:,} more such faults."]
    hashes = f"{hashed:,} blocks match their SHA-256" if hashed else "The file has no hashes"
    return verdict(
        problems,
        f"None of {len(matrices) + len(tables):,} matrices is blank, coarse or not finite. "
        f"{hashes}.",
    )


def _tables(file: ProgramFile) -> list[StoredMatrix]:
    """The constants that operators read: embeddings and rotary tables, but not square masks."""
    return list(
        dict.fromkeys(
            StoredMatrix(tensor.shape, stored, None, 32)
            for method in file.methods.values()
            for tensor in method.tensors
            if not tensor.placement and tensor.dtype != "bool"
            if len(sizes := [size for size in tensor.shape if size > 1]) == 2
            and sizes[0] != sizes[1]
            and (stored := file.data_of(tensor))
        )
    )


def _blanks(subject: Subject, matrices: list[StoredMatrix]) -> Iterator[str]:
    tokenizer, seen = subject.model.tokenizer, set[ByteRange]()
    for matrix in matrices:
        offset, size = matrix.values
        if matrix.values in seen:
            continue
        seen.add(matrix.values)
        blank = _blank_blocks(subject.file, matrix.values)
        if (rows := matrix.shape[0]) == subject.model.contract.vocabulary:
            # Reserved and padding tokens were never trained, and their rows may be blank.
            for token in (*tokenizer.control_ids, *range(tokenizer.size, rows)):
                start, end = (row * size // rows // _BLOCK for row in (token, token + 1))
                blank[start : end + 1] = False
        edges = np.flatnonzero(np.diff(blank, prepend=False, append=False)).reshape(-1, 2)
        for start, end in edges:
            if (length := (end - start) * _BLOCK) >= _LONGEST_BLANK or end - start == len(blank):
                byte = subject.file.read_anywhere(ByteRange(offset + int(start) * _BLOCK, 1))[0]
                what = f"all {byte:#04x}" if byte else "zeroed"
                yield f"{length / 1000:,.0f} kB of {matrix} are {what}."


def _blank_blocks(file: ProgramFile, part: ByteRange) -> NDArray[np.bool_]:
    """For each whole block, whether it is one byte over and over."""
    found = [np.zeros(0, bool)]
    for piece in _pieces(file, part):
        blocks = np.frombuffer(piece, np.uint8, len(piece) // _BLOCK * _BLOCK).reshape(-1, _BLOCK)
        found.append(blocks.min(axis=1) == blocks.max(axis=1))
    return np.concatenate(found)


def _not_finite(file: ProgramFile, matrices: list[StoredMatrix]) -> Iterator[str]:
    for matrix in matrices:
        scales = matrix.read_scales(file)
        if count := np.count_nonzero(~np.isfinite(scales)):
            yield f"{count:,} scales of {matrix} are NaN or infinite."
        elif scales.size and not scales.any():
            yield f"The scales of {matrix} are zeroed."


def _too_coarse(file: ProgramFile, matrices: list[StoredMatrix]) -> Iterator[str]:
    coarse = []
    for matrix in matrices:
        offset, size = matrix.values
        if matrix.bits in _FEWEST_LEVELS and size >= _BLOCK:
            # From the middle, which in an embedding has ordinary tokens.
            part = ByteRange(offset + max(size - _SAMPLE, 0) // 2, min(size, _SAMPLE))
            values = np.frombuffer(file.read_anywhere(part), np.uint8)
            levels = np.count_nonzero(np.bincount(values & 15 if matrix.bits == 4 else values))
            if 1 < levels < _FEWEST_LEVELS[matrix.bits]:
                coarse.append((matrix, levels))
    # One matrix with a huge channel may be so.
    if len(coarse) > len(matrices) / 10:
        matrix, levels = coarse[0]
        yield (
            f"The quantization is ruinous: {len(coarse):,} of {len(matrices):,} matrices use few "
            f"of their values, such as {matrix}, with {levels} of {2**matrix.bits}."
        )


def _altered(file: ProgramFile) -> tuple[list[str], int]:
    """Exporters name XNNPACK's weights by their SHA-256. Also gives how many still match."""
    wrong, right = [], 0
    for key, part in file.named_data.items():
        if named := _HASH.search(key):
            digest = hashlib.sha256()
            for piece in _pieces(file, part):
                digest.update(piece)
            if digest.hexdigest() == named[0]:
                right += 1
            else:
                wrong.append(
                    f"The {part.size:,} bytes at {part.offset:,} were changed after the export: "
                    "they do not have the SHA-256 that names them."
                )
    # A graph that was exported without weights keeps the names of those that stood in.
    return (wrong, right) if right > len(wrong) else ([], 0)


def _pieces(file: ProgramFile, part: ByteRange) -> Iterator[bytes]:
    for start in range(0, part.size, _PIECE):
        yield file.read_anywhere(ByteRange(part.offset + start, min(_PIECE, part.size - start)))
