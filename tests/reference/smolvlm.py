"""SmolVLM as transformers runs it, with one tile for each picture."""

import io

import numpy as np
from PIL import Image

from tests.support.real_vision import SAMPLE, cached_checkpoint, digest_of_pixels, odd_pictures


def load(dtype="float32"):
    import transformers

    folder = cached_checkpoint()
    processor = transformers.Idefics3Processor.from_pretrained(
        folder, backend="pil", do_image_splitting=False
    )
    return processor, transformers.AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype)


def inputs_of(processor, messages):
    turns, images = [], []
    for message in messages:
        parts, done = [], 0
        for item in message.attachments:
            if before := message.content[done : item.offset]:
                parts.append({"type": "text", "text": before})
            parts.append({"type": "image"})
            images.append(Image.open(io.BytesIO(item.read())))
            done = item.offset
        parts.append({"type": "text", "text": message.content[done:]})
        turns.append({"role": message.role, "content": parts})
    text = processor.apply_chat_template(turns, add_generation_prompt=True)
    return processor(text=text, images=[images], add_special_tokens=False, return_tensors="pt")


def record_smolvlm():
    """The sample chat's ids, the reply to it with the odds at each step, and some tiles' hashes."""
    import torch

    processor, model = load()
    inputs = inputs_of(processor, SAMPLE)
    written = model.generate(
        **inputs, max_new_tokens=48, output_logits=True, return_dict_in_generate=True
    )
    odds, best = torch.cat(written.logits).log_softmax(-1).topk(32)
    prompt = inputs["input_ids"][0]
    tiles = (processor.image_processor([[image]])["pixel_values"] for image in odd_pictures())
    return {
        "prompt": torch.where(prompt == model.config.image_token_id, -1, prompt).numpy(),
        "reply": written.sequences[0, len(prompt) :].numpy(),
        "best": best.int().numpy(),
        "log_probabilities": odds.numpy(),
        "tiles": [digest_of_pixels(np.rint((np.array(tile) + 1) * 127.5)) for tile in tiles],
    }
