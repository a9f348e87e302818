"""Kinds of fault for a built SmolLM2. Each takes a `Copy` and a `random.Random`."""

import itertools

import numpy as np
from tokenizers import Tokenizer, pre_tokenizers, trainers

from rushlight.engine.pte.records import ByteRange, TensorSpec
from rushlight.paths import bundled

_OTHER_TEMPLATES = (
    "{% for m in messages %}<|start_header_id|>{{ m.role }}<|end_header_id|>\n\n{{ m.content }}"
    "<|eot_id|>{% endfor %}<|start_header_id|>assistant<|end_header_id|>\n\n",
    "{% for m in messages %}<|{{ m.role }}|>{{ m.content }}<|end|>{% endfor %}<|assistant|>",
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
    "{% else %}{{ m.content }}{{ eos_token }}{% endif %}{% endfor %}",
)


def _stretch(copy, random, size):
    start = min(part.offset for part in copy.file.named_data.values())
    end = max(sum(part) for part in copy.file.named_data.values())
    return copy.view(ByteRange(random.randrange(start, end - size), size))


def _layer_matrices(copy):
    return [matrix for matrix in copy.matrices if matrix.shape[0] < 10_000]


def zeroed_stretch(copy, random):
    _stretch(copy, random, 600_000)[:] = 0


def erased_stretch(copy, random):
    _stretch(copy, random, 600_000)[:] = 255


def zeroed_matrix(copy, random):
    copy.view(random.choice(_layer_matrices(copy)).values)[:] = 0


def zeroed_norm(copy, random):
    copy.view(random.choice(copy.constants(lambda t: t.shape == (576,))).stored)[:] = 0


def random_matrix(copy, random):
    values = copy.view(random.choice(_layer_matrices(copy)).values)
    values[:] = np.frombuffer(random.randbytes(len(values)), np.uint8)


def transposed_matrix(copy, random):
    matrix = random.choice(_layer_matrices(copy))
    values = copy.view(matrix.values)
    values[:] = values.reshape(matrix.shape[0], -1).T.flatten()


def bit_flipped_in_transit(copy, random):
    values = copy.view(random.choice(copy.matrices).values)
    values[random.randrange(len(values))] ^= 1 << random.randrange(8)


def layers_swapped(copy, random, pairing=lambda layers: itertools.combinations(layers, 2)):
    steps = copy.decoder.instructions
    norms = [number for number, step in enumerate(steps) if step.name == "aten::mean.out"][2::2]
    layers = [range(start, end) for start, end in itertools.pairwise(norms)]

    def form(layer):
        return [(steps[number].name, len(steps[number].arguments)) for number in layer]

    pairs = [(a, b) for a, b in pairing(layers) if form(a) == form(b)]
    swapped = set()
    for one, other in zip(*random.choice(pairs), strict=True):
        if steps[one].kind == "delegate":
            copy.set_delegate(one, steps[other].target)
            copy.set_delegate(other, steps[one].target)
        for indices in zip(steps[one].arguments, steps[other].arguments, strict=True):
            match [copy.decoder.value(index) for index in indices]:
                case [TensorSpec(stored=a), TensorSpec(stored=b)] if a and b and a not in swapped:
                    swapped.add(a)
                    copy.swap(a, b)


def adjacent_layers_swapped(copy, random):
    layers_swapped(copy, random, itertools.pairwise)


def _swap_neighbours(copy, random, shape):
    alike = [matrix for matrix in copy.matrices if matrix.shape == shape]
    pairs = zip(alike[::2], alike[1::2], strict=True)
    one, other = random.choice([(a, b) for a, b in pairs if a.bits == b.bits])
    copy.swap(one.values, other.values)
    copy.swap(one.scales, other.scales)


def keys_and_values_swapped(copy, random):
    _swap_neighbours(copy, random, (192, 576))


def gate_and_up_swapped(copy, random):
    _swap_neighbours(copy, random, (1536, 576))


def _coarsen(copy, matrices, bits):
    every = np.arange(256, dtype=np.uint8)
    step = 2 ** (8 - bits)
    wide = (np.round(every.view(np.int8) / step) * step).clip(-127, 127).astype(np.int8)
    narrow = (np.round(np.arange(16) / (step / 16)) * (step / 16)).clip(0, 15).astype(np.uint8)
    tables = {8: wide.view(np.uint8), 4: narrow[every >> 4] << 4 | narrow[every & 15]}
    for matrix in matrices:
        copy.view(matrix.values)[:] = tables[matrix.bits][copy.view(matrix.values)]


def ruinous_quantization(copy, random):
    _coarsen(copy, _layer_matrices(copy), random.choice([2, 3]))


def two_layers_at_two_bits(copy, random):
    first = 7 * random.randrange(29)
    _coarsen(copy, _layer_matrices(copy)[first : first + 14], 2)


def _set_scales(copy, random, change):
    matrix = random.choice(_layer_matrices(copy))
    scales = matrix.read_scales(copy.file).copy()
    change(scales)
    stored = scales if matrix.bits == 8 else (scales.view(np.uint32) >> 16).astype(np.uint16)
    copy.write(matrix.scales.offset, stored.tobytes())


def scales_of_another_width(copy, random):
    _set_scales(copy, random, lambda s: np.multiply(s, random.choice([16, 1 / 16]), out=s))


def nan_scale(copy, random):
    _set_scales(copy, random, lambda s: s.put(random.randrange(len(s)), np.nan))


def zero_scale(copy, random):
    _set_scales(copy, random, lambda s: s.put(random.randrange(len(s)), 0))


def embedding_shifted(copy, random):
    (table,) = copy.constants(lambda t: t.dtype == "int8")
    values = copy.view(table.stored)
    values[:] = np.roll(values, table.shape[1] * random.choice([-1, 1]))


def norm_epsilon(copy, random):
    epsilon = random.choice([1e-2, 1e-1])
    for tensor in copy.constants(lambda t: t.shape == (1,)):
        copy.view(tensor.stored, np.float32)[:] = epsilon


def _is_rotary(tensor):
    return len(tensor.shape) == 3 and tensor.stored is not None


def _set_rotary(copy, theta=100_000, factor=1, sign=1):
    for table in copy.constants(_is_rotary):
        (rows, _, width), values = table.shape, copy.view(table.stored, np.float32)
        angles = sign * np.outer(np.arange(rows) / factor, theta ** (-np.arange(width) / width))
        values[:] = (np.cos if values[0] else np.sin)(angles).flatten()


def rotary_base(copy, random):
    _set_rotary(copy, theta=random.choice([10_000, 500_000, 1_000_000]))


def rotary_scaling(copy, random):
    _set_rotary(copy, factor=random.choice([2, 4, 8]))


def rotary_direction(copy, random):
    _set_rotary(copy, sign=-1)


def context_overstated(copy, random):
    copy.set_constant("get_max_context_len", random.choice([8193, 16384, 32768]))


def cache_too_short(copy, random):
    size = random.choice([2048, 4096])
    copy.set_size(lambda tensor: tensor.placement and tensor.shape[1:2] == (8192,), 1, size)


def rotary_table_too_short(copy, random):
    copy.set_size(_is_rotary, 0, random.choice([2048, 4096]))


def other_tokenizer(copy, random):
    """Trained on other text, and as large as the model's own."""
    path = str(copy.folder / "tokenizer.json")
    tokenizer = Tokenizer.from_file(path)
    special = [token.content for _, token in sorted(tokenizer.get_added_tokens_decoder().items())]
    size, text = tokenizer.get_vocab_size(), bundled("resources") / "texts" / "calibration.txt"
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    options = {"special_tokens": special, "initial_alphabet": alphabet, "show_progress": False}
    tokenizer.train(
        [str(text)], trainers.BpeTrainer(vocab_size=random.randrange(400, 900), **options)
    )
    tokenizer.save(path)
    model = copy.read_json("tokenizer.json")["model"]
    model["vocab"] |= {f"unused{n}": n for n in range(len(model["vocab"]), size)}
    copy.set_json("tokenizer.json", model=model)


def token_ids_exchanged(copy, random):
    model = copy.read_json("tokenizer.json")["model"]
    words = random.sample([word for word, n in model["vocab"].items() if n > 300], 200)
    ids = [model["vocab"][word] for word in words]
    model["vocab"] |= dict(zip(words, reversed(ids), strict=True))
    copy.set_json("tokenizer.json", model=model)


def merges_cut_short(copy, random):
    model = copy.read_json("tokenizer.json")["model"]
    del model["merges"][random.randrange(10_000, 40_000) :]
    copy.set_json("tokenizer.json", model=model)


def other_normalizer(copy, random):
    copy.set_json("tokenizer.json", normalizer={"type": random.choice(["Lowercase", "NFD"])})


def other_template(copy, random):
    copy.set_json(chat_template=random.choice(_OTHER_TEMPLATES))


def other_system_prompt(copy, random):
    copy.edit_template("named SmolLM", random.choice(["named Qwen", "for developers"]))


def missing_metadata(copy, random):
    copy.drop_method(random.choice(["get_vocab_size", "use_kv_cache", "enable_dynamic_shape"]))


def _template(old, new):
    return lambda copy, random: copy.edit_template(old, new)


def _token(key, *choices):
    return lambda copy, random: copy.set_json(**{key: random.choice(choices)})


def _constant(name, *choices):
    return lambda copy, random: copy.set_constant(name, random.choice(choices))


def _without(name):
    return lambda copy, random: copy.drop_method(name)


def _generation(key, *choices):
    return lambda copy, r: copy.set_json("generation_config.json", **{key: r.choice(choices)})


_WEIGHTS = "weights"
_LOOP = "{% for message in messages %}"
# Each with what a failure must say to count as naming the cause.
FAULTS = {
    plant.__name__: (plant, cause)
    for plant, cause in [
        (zeroed_stretch, "zeroed"),
        (erased_stretch, "all 0xff"),
        (zeroed_matrix, "zeroed"),
        (zeroed_norm, _WEIGHTS),
        (random_matrix, _WEIGHTS),
        (transposed_matrix, _WEIGHTS),
        (bit_flipped_in_transit, "changed after the export"),
        (layers_swapped, "order of the layers"),
        (adjacent_layers_swapped, "order of the layers"),
        (keys_and_values_swapped, _WEIGHTS),
        (gate_and_up_swapped, _WEIGHTS),
        (ruinous_quantization, "quantization is ruinous"),
        (two_layers_at_two_bits, _WEIGHTS),
        (scales_of_another_width, _WEIGHTS),
        (nan_scale, "scales"),
        (zero_scale, "XNNPACK refuses"),
        (embedding_shifted, _WEIGHTS),
        (norm_epsilon, _WEIGHTS),
        (rotary_base, "rotary"),
        (rotary_scaling, "rotary"),
        (rotary_direction, "rotary"),
        (context_overstated, "declares a context"),
        (cache_too_short, "cache holds only"),
        (rotary_table_too_short, "table of positions"),
        (other_tokenizer, "tokenizer"),
        (token_ids_exchanged, "another vocabulary"),
        (merges_cut_short, "splits text"),
        (other_normalizer, "tokenizer"),
        (other_template, "template"),
        (other_system_prompt, "template"),
        (missing_metadata, "runner requires"),
    ]
} | {
    "reply_not_opened": (_template("if add_generation_prompt", "if false"), "open the reply"),
    "history_dropped": (_template("in messages %}", "in messages[-1:] %}"), "leaves out"),
    "bos_doubled": (_template(_LOOP, "{{ bos_token }}" + _LOOP), "twice"),
    "bos_not_printed": (_template("'<|im_start|>system", "'system"), "starts with"),
    "end_not_printed": (_template(" + '<|im_end|>'", ""), "ends with"),
    "wrong_eos_token": (_token("eos_token", "<|endoftext|>", "<|im_start|>", "</s>"), "eos_token"),
    "missing_eos_token": (_token("eos_token", None), "eos_token"),
    "wrong_bos_token": (_token("bos_token", "<|endoftext|>", "<|im_end|>", "<s>"), "BOS"),
    "missing_bos_token": (_token("bos_token", None), "bos_token"),
    "wrong_end_id": (_constant("get_eos_ids", 0, 1, 198), "file lists"),
    "missing_end_id": (_without("get_eos_ids"), "no end id"),
    "wrong_bos_id": (_constant("get_bos_id", 0, 2, 128_000), "get_bos_id"),
    "missing_bos_id": (_without("get_bos_id"), "get_bos_id"),
    "wrong_generation_end": (_generation("eos_token_id", 0, [0, 1]), "eos_token_id"),
    "wrong_generation_bos": (_generation("bos_token_id", 0, 2), "bos_token_id"),
    "wrong_vocabulary_size": (_constant("get_vocab_size", 32_000, 49_153), "get_vocab_size"),
    "missing_schema": (_without("get_model_schema"), "get_model_schema"),
    "incomplete_schema": (
        lambda copy, random: copy.respell("runtimeConstraints", "runtimeconstraints"),
        "runtimeConstraints",
    ),
}


def template_in_its_own_file(copy, random):
    template = copy.read_json()["chat_template"]
    (copy.folder / "chat_template.jinja").write_text(template, encoding="utf-8")
    copy.set_json(chat_template=None)


def saved_another_way(copy, random):
    copy.set_json(eos_token={"content": "<|im_end|>"})
    copy.set_json("tokenizer.json")
    copy.set_json("generation_config.json", bos_token_id=1, eos_token_id=[2])
    copy.set_json("special_tokens_map.json", eos_token={"content": "<|im_end|>"})


SOUND = {
    "untouched": lambda copy, random: None,
    "template_in_its_own_file": template_in_its_own_file,
    "saved_another_way": saved_another_way,
    "shorter_context": _constant("get_max_context_len", 2048, 4096),
    "rotary_recomputed": lambda copy, random: _set_rotary(copy),
}
