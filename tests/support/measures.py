import numpy as np


def log_softmax(logits):
    shifted = logits.astype(np.float64) - logits.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def mean_kl(reference_logits, logits):
    """KL(reference || other) in nats, averaged over positions."""
    reference = log_softmax(reference_logits)
    return float((np.exp(reference) * (reference - log_softmax(logits))).sum(axis=-1).mean())


def logits_after(program, pieces):
    """The logits after each piece of one token sequence, from position 0."""
    rows, position = [], 0
    for piece in pieces:
        rows.append(program.forward(piece, position).copy())
        position += len(piece)
    return np.array(rows)


def cut(tokens, size):
    return [tokens[start : start + size] for start in range(0, len(tokens), size)]
