"""Whether the template, the tokenizer and the files beside them make a chat together."""

import re
from collections.abc import Iterator

import msgspec

from rushlight.engine.files import read_text
from rushlight.lab.sweep.results import Cell, verdict
from rushlight.lab.sweep.subject import TOKEN_SHAPED, Subject
from rushlight.lab.sweep.traits import ANSWER, CHAT, FOLLOW_UP, QUESTION, probe_text

_ROLE = re.compile("assistant|model", re.IGNORECASE)
COMPANIONS = ("generation_config.json", "special_tokens_map.json")


class _TokenEntry(msgspec.Struct):
    content: str


class _Companion(msgspec.Struct):
    bos_token: str | _TokenEntry | None = None
    eos_token: str | _TokenEntry | None = None
    bos_token_id: int | None = None
    eos_token_id: int | list[int] | None = None


def check_template(subject: Subject) -> Cell:
    tokenizer, prompt = subject.model.tokenizer, subject.traits.prompt
    problems = [
        f"The template leaves out the {message['role']}'s {message['content']!r}."
        for message in CHAT
        if message["content"] not in prompt
    ]
    if foreign := sorted({t for t in TOKEN_SHAPED.findall(prompt) if tokenizer.id_of(t) is None}):
        problems.append(
            f"The template prints {', '.join(foreign)}, which the tokenizer does not have: "
            "one of the two is another model's."
        )
    elif split := [t for t in TOKEN_SHAPED.findall(prompt) if len(tokenizer.encode(t)) > 1]:
        problems.append(f"The tokenizer splits the template's {split[0]} into pieces.")
    # What stands between a question and its answer must also follow the last question.
    header = prompt.partition(QUESTION)[2].partition(ANSWER)[0]
    opening = prompt.rpartition(FOLLOW_UP)[2]
    if not problems and (word := _ROLE.search(header)) and word[0] not in opening:
        problems.append(f"The template does not open the reply: {word[0]!r} is missing at its end.")
    text = probe_text().strip()
    if tokenizer.decode(tokenizer.encode(text)).strip() != text:
        problems.append("The tokenizer does not give back the text that it encoded.")
    return verdict(problems, "It prints every turn, with tokens that the tokenizer has.")


def check_special_tokens(subject: Subject) -> Cell:
    """Each runtime reads another of the files, so all of them must agree."""
    config, ends = subject.model.config, subject.model.contract.end_ids
    problems = []
    if not config.eos_token:
        problems.append("tokenizer_config.json has no eos_token.")
    elif (eos := subject.model.tokenizer.id_of(config.eos_token)) not in ends:
        known = "is no token" if eos is None else f"is not among the file's end ids {list(ends)}"
        problems.append(f"The eos_token of tokenizer_config.json, {config.eos_token}, {known}.")
    folder = subject.installed.files.tokenizer_folder
    present = [name for name in COMPANIONS if (folder / name).exists()]
    for name in present:
        try:
            companion = msgspec.json.decode(read_text(folder / name), type=_Companion)
        except msgspec.DecodeError as error:
            problems.append(f"{name} is broken: {error}.")
        else:
            problems += _against_companion(subject, name, companion)
    files = ", ".join([subject.file.path.name, "tokenizer_config.json", *present])
    return verdict(problems, f"These agree: {files}.")


def _against_companion(subject: Subject, name: str, companion: _Companion) -> Iterator[str]:
    config, id_of = subject.model.config, subject.model.tokenizer.id_of
    for key in ("bos_token", "eos_token"):
        stated = getattr(companion, key)
        stated = stated.content if isinstance(stated, _TokenEntry) else stated
        if stated and stated != (own := getattr(config, key)):
            yield f"{name} has the {key} {stated}, and tokenizer_config.json {own or 'none'}."
    bos = id_of(config.bos_token or "")
    if bos is not None and companion.bos_token_id not in (None, bos):
        yield f"{name} has the bos_token_id {companion.bos_token_id}, but the BOS is {bos}."
    if (ends := companion.eos_token_id) is not None:
        ends, listed = ends if isinstance(ends, list) else [ends], subject.model.contract.end_ids
        if not set(ends) & set(listed):
            yield f"{name} has the eos_token_id {ends}, and the file ends at {list(listed)}."
