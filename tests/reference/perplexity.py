"""SmolLM2's perplexity on the built-in text, by transformers' own tokenizer and loss."""

import math
from pathlib import Path

TEXT = Path(__file__).parents[2] / "resources" / "eval" / "text.txt"
WINDOW = 512


def transformers_perplexity(checkpoint):
    import torch
    import transformers

    tokenizer = transformers.TokenizersBackend.from_pretrained(checkpoint)
    model = transformers.AutoModelForCausalLM.from_pretrained(checkpoint, dtype=torch.float32)
    tokens = tokenizer(TEXT.read_text(encoding="utf-8"), return_tensors="pt").input_ids
    with torch.no_grad():
        windows = [
            {"tokens": ids.shape[1] - 1, "loss": model(ids, labels=ids).loss.item()}
            for ids in tokens.split(WINDOW, dim=1)
        ]
    predicted = sum(window["tokens"] for window in windows)
    nats = sum(window["tokens"] * window["loss"] for window in windows)
    return {"window": WINDOW, "windows": windows, "perplexity": math.exp(nats / predicted)}
