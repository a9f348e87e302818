"""The checks that read a template, on each family's real one."""

import re

import pytest

from rushlight.lab.sweep.judging import judge
from rushlight.lab.sweep.suite import load_suite
from tests.lab.sweep.pupil import pupil
from tests.support.prompt_cases import PublishedTemplates

TEMPLATES = PublishedTemplates()
END_IDS, BOS, TEMPLATE = load_suite().only(["end-ids", "bos", "template"]).checks
TURN_ENDS = {
    "llama": "<|eot_id|>",
    "phi": "<|end|>",
    "gemma": "<turn|>",
    "smolvlm": "<end_of_utterance>",
}
WITHOUT_BOS = ("qwen", "hammer", "phi")
REASONING = ("qwen-3", "lfm-2.5-2.6b", "bielik", "gemma")


@pytest.mark.parametrize("name", TEMPLATES)
def test_the_turn_end_the_bos_and_reasoning_are_found(tmp_path, name):
    template, bos, _ = TEMPLATES[name]
    end = TURN_ENDS.get(name.partition("-")[0], "<|im_end|>")
    # Phi's template puts its role tokens together from pieces.
    added = sorted({end, bos or end, "<|user|>", *re.findall(r"<\|\w+\|?>", template)})

    def model(template=template, **fault):
        options = {"bos": bos, "added": added, "family": name, "listing": {"reasoning": False}}
        return pupil(tmp_path, template=template, **options, **fault)

    sound = model(contract={"end_ids": (model().model.tokenizer.id_of(end),)})
    assert judge(sound, END_IDS, {}).status == "pass"
    assert f"ends with {end!r}" in judge(model(contract={"end_ids": (0,)}), END_IDS, {}).message
    assert judge(sound, BOS, {}).status == ("skip" if name.startswith(WITHOUT_BOS) else "pass")
    assert (cell := judge(sound, TEMPLATE, {})).status == "pass", cell.message
    assert sound.reasons == name.startswith(REASONING)
    if name in BOS.families and "bos_token" in template:
        assert judge(model(template.replace("bos_token", "''")), BOS, {}).status == "fail"
