"""Records a phone's session on the stock runtime."""

import tempfile
from pathlib import Path

import numpy as np

from tests.reference.stock import StockFile
from tests.support.phone import CONFIG, QUESTIONS, Session
from tests.support.tiny import END_ID, PROGRAMS, RECORDED, write_tokenizer


def phone_session():
    recorded = {}
    with tempfile.TemporaryDirectory() as scratch:
        folder = write_tokenizer(Path(scratch))
        for name in ("llama", "lfm"):
            session = Session(StockFile(PROGRAMS / f"{name}.pte").forward, folder, [END_ID])
            for turn, question in enumerate(QUESTIONS):
                tokens, logits = session.send(question, CONFIG)
                recorded |= {f"{name} {turn} tokens": tokens, f"{name} {turn} logits": logits[0]}
    np.savez_compressed(RECORDED / "stock-phone-session.npz", **recorded)
