"""Whether a model's program, tokenizer, template and registry entry agree."""

from collections.abc import Iterable, Iterator

import tokenizers

from rushlight.engine.pte.contract import HEAD
from rushlight.lab.sweep.checks import BosCheck
from rushlight.lab.sweep.results import Cell, verdict
from rushlight.lab.sweep.subject import Subject, plain_request

# Logits are padded past the tokenizer by a few percent at most.
_LEAST_SHARE_OF_LOGITS = 0.75
_MARK = "zyxt"


def check_metadata(subject: Subject) -> Cell:
    contract = subject.model.contract
    witnesses = "registry and the tokenizer" if subject.listing.modalities else "tokenizer"
    return verdict(
        [*_against_registry(subject), *_against_tokenizer(subject)],
        f"The file agrees with the {witnesses}: a context of {contract.context:,}, "
        f"{contract.vocabulary:,} logits, and {' and '.join(contract.modalities)} as input.",
    )


def _against_registry(subject: Subject) -> Iterator[str]:
    listing, contract = subject.listing, subject.model.contract
    if listing.context not in (None, contract.context):
        yield (
            f"The registry gives a context of {listing.context:,}, "
            f"and the file {contract.context:,}."
        )
    if listing.modalities and set(listing.modalities) != set(contract.modalities):
        yield (
            f"The registry says that it takes {' and '.join(listing.modalities)}, "
            f"and the file takes {' and '.join(contract.modalities)}."
        )


def _against_tokenizer(subject: Subject) -> Iterator[str]:
    model, file = subject.model, subject.file
    tokenizer, width = model.tokenizer, model.contract.vocabulary
    if (stated := file.constants("get_vocab_size")) and stated[0] != width:
        yield f"get_vocab_size gives {stated[0]}, but there are {width} logits."
    if tokenizer.size < width * _LEAST_SHARE_OF_LOGITS:
        yield f"The tokenizer has only {tokenizer.size:,} ids for {width:,} logits."
    named = (model.config.bos_token, model.config.eos_token, *subject.installed.files.end_tokens)
    for text in dict.fromkeys(named):
        if text and tokenizer.id_of(text) is None:
            yield f"The tokenizer has no token {text}."
    bos = tokenizer.id_of(model.config.bos_token or "")
    if bos is not None and (stated := file.constants("get_bos_id")) and stated[0] != bos:
        yield f"get_bos_id gives {stated[0]}, but the tokenizer's BOS is {_named(subject, [bos])}."


def check_end_ids(subject: Subject) -> Cell:
    """Rushlight also stops at the family's end tokens. A phone has only the file's list."""
    listed, problems = subject.model.contract.end_ids, []
    if ordinary := [token for token in listed if token not in subject.control_tokens]:
        problems.append(f"The file lists {_named(subject, ordinary)}, which is no control token.")
    closing = _closing_token(subject)
    if not listed:
        problems.append("The file lists no end id.")
    elif closing is not None and closing not in listed:
        problems.append(
            f"A reply ends with {_named(subject, [closing])}, but the file lists only "
            f"{_named(subject, listed)}. A runner that trusts the file shows it and runs on."
        )
    return verdict(problems, f"The file ends a reply at {_named(subject, listed)}.")


def _closing_token(subject: Subject) -> int | None:
    """The control token that the template puts after a reply, or else the tokenizer's EOS."""
    tokenizer, prompt = subject.model.tokenizer, subject.prompt_tokens("?", _MARK, "?")
    for index, token in enumerate(prompt):
        before = tokenizer.decode(prompt[max(0, index - 8) : index])
        if token in subject.control_tokens and before.rstrip().endswith(_MARK):
            return token
    return tokenizer.id_of(subject.model.config.eos_token or "")


def check_bos(subject: Subject, check: BosCheck) -> Cell:
    config, tokenizer = subject.model.config, subject.model.tokenizer
    text = check.families.get(subject.installed.family.id) or _added_by_tokenizer(subject)
    if not text and "bos_token" not in config.chat_template:
        return Cell("skip", "Neither its family, its tokenizer nor its template uses a BOS.")
    prompt = subject.respond(plain_request("Hello.")).prompt_tokens
    if not (text := text or config.bos_token):
        return Cell("fail", "The template prints bos_token, but tokenizer_config.json has none.")
    if (bos := tokenizer.id_of(text)) != prompt[0]:
        return Cell("fail", f"The prompt starts with {_named(subject, prompt[:1])}, not {text}.")
    if prompt[1:2] == (bos,):
        return Cell("fail", f"The prompt starts with {text} twice.")
    if config.bos_token != text:
        stated = f"the bos_token {config.bos_token}" if config.bos_token else "no bos_token"
        return Cell("fail", f"tokenizer_config.json has {stated}, but the BOS is {text}.")
    # Other exporters may leave it out, but the builder never does.
    if HEAD in subject.file.methods and "get_bos_id" not in subject.file.methods:
        return Cell("fail", f"The file has lost get_bos_id, which should name {text}.")
    return Cell("pass", f"The prompt starts with one {text}.")


def _added_by_tokenizer(subject: Subject) -> str | None:
    encoded = tokenizers.Tokenizer.from_str(subject.model.tokenizer.source).encode("a")
    return encoded.tokens[0] if encoded.special_tokens_mask[:1] == [1] else None


def _named(subject: Subject, tokens: Iterable[int]) -> str:
    tokenizer = subject.model.tokenizer
    return ", ".join(
        f"{tokenizer.decode([token])!r} ({token})" if 0 <= token < tokenizer.size else str(token)
        for token in tokens
    )
