"""Text to token ids and back, keeping text that looks like a control token apart from one."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import tokenizers
from tokenizers import AddedToken, models, normalizers

from rushlight.engine.files import TOKENIZER, read_text
from rushlight.errors import RushlightError

# Put inside a control token's spelling, this keeps the tokenizer from matching it, and the
# normalizer then takes it out again. Unicode reserves these code points for such internal use.
_BREAK = "\ufdd0\ufdef\ufdd7"
_UNFINISHED = "\ufffd"
_LONGEST_BREAKER_TAIL = 20
# A template's `replace("/think", "")`, as a method or a filter.
_DELETION = re.compile(r"""replace\(\s*["']([^"']+)["']\s*,\s*(?:""|'')\s*\)""")


def parse_tokenizer(source: str, path: Path) -> tokenizers.Tokenizer:
    try:
        inner: tokenizers.Tokenizer = tokenizers.Tokenizer.from_str(source)
    except Exception as error:  # The library raises nothing narrower.
        raise RushlightError(f"{path} is broken: {error}.") from error
    # Saved after training, a file may still ask to cut or pad everything it encodes.
    inner.no_truncation()
    inner.no_padding()
    # WORKAROUND: 0.23 never frees a dropped tokenizer's cache of words, and it saves little.
    if isinstance(inner.model, models.BPE | models.Unigram):
        inner.model._resize_cache(0)
    return inner


class Tokenizer:
    """`markup` is the chat template: added tokens that it spells out count as control tokens."""

    def __init__(self, folder: Path, markup: str = "") -> None:
        self._path = folder / TOKENIZER
        # Translating line ends would add a tenth to the load of a large vocabulary.
        self.source = read_text(self._path, newline="\n")
        self._inner = parse_tokenizer(self.source, self._path)
        added = self._inner.get_added_tokens_decoder()
        plain_size = self._inner.get_vocab_size(with_added_tokens=False)
        self.size: int = max(plain_size, max(added, default=-1) + 1)
        self.whole_size = self.size
        """With the ids that `fit` has left out."""
        self._controls = [
            token
            for token in added.values()
            if len(token.content.strip()) > 1
            and (token.special or token.content.startswith("<|") or token.content in markup)
        ]
        self._added = {token.content: token_id for token_id, token in added.items()}
        self._deleted: list[str] = _DELETION.findall(markup)
        self._breakers: dict[str, list[tuple[int, ...]]] = {}

    def fit(self, vocabulary: int) -> None:
        """Leaves out special tokens that a model of this width lacks, as Gemma 3 1B does one.

        No text of a user's becomes such a token. Any other surplus is an error.
        """
        added = self._inner.get_added_tokens_decoder()
        if not all(t in added and added[t].special for t in range(vocabulary, self.size)):
            raise RushlightError(
                f"The tokenizer has {self.size:,} ids but the model only {vocabulary:,}, "
                "so they do not belong together."
            )
        self.size = min(self.size, vocabulary)

    def id_of(self, token: str) -> int | None:
        found: int | None = self._inner.token_to_id(token)
        return found

    def marker_id(self, marker: str) -> int | None:
        """The id of an added token, which is never part of other text."""
        return self._added.get(marker)

    @cached_property
    def control_ids(self) -> frozenset[int]:
        return frozenset(self._added[token.content] for token in self._controls)

    def spelling(self, token: int) -> str:
        """The vocabulary's own entry, which tells apart even the bytes of one character."""
        entry: str | None = self._inner.id_to_token(token)
        return entry or ""

    def shares_vocabulary(self, other: "Tokenizer") -> bool:
        return bool(self._inner.get_vocab() == other._inner.get_vocab())

    def as_text(self, text: str) -> str:
        """Marks `text` so that `encode` finds no control token in it."""
        if any(deleted in text for deleted in self._deleted):
            # What the template leaves on either side may spell one.
            firsts = {token.content[0] for token in self._controls}
            return text.translate({ord(first): first + _BREAK for first in firsts})
        return self._control_starts.sub(lambda start: start[0] + _BREAK, text)

    def encode(self, text: str) -> list[int]:
        """Adds no BOS or EOS: the template prints those."""
        inner = self._with_breaks if _BREAK in text else self._inner
        try:
            # The batch form releases the GIL.
            ids: list[int] = inner.encode_batch_fast([text], add_special_tokens=False)[0].ids
        except Exception as error:  # The library raises nothing narrower.
            raise RushlightError(f"The tokenizer cannot read this text: {error}.") from error
        return ids

    @cached_property
    def leading_ids(self) -> list[int]:
        """What the tokenizer itself would put before a text: its BOS, or nothing."""
        encoded = self._inner.encode("a", add_special_tokens=True)
        added = takewhile(bool, encoded.special_tokens_mask)
        return [token for token, _ in zip(encoded.ids, added, strict=False)]

    def decode(self, ids: Sequence[int]) -> str:
        text: str = self._inner.decode(ids, skip_special_tokens=False)
        return text

    def dry_breakers(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """The token sequences that contain one of `texts`, found as llama.cpp finds them."""
        if texts:  # Only the last ones are kept: each of a server's clients may have its own.
            known = self._breakers
            self._breakers = {t: known.get(t) or self._sequences_containing(t) for t in texts}
        return [sequence for text in texts for sequence in self._breakers[text]]

    def _sequences_containing(self, text: str) -> list[tuple[int, ...]]:
        cuts = range(1, len(text))
        tails = {text[:cut]: self.encode(text[cut:])[:_LONGEST_BREAKER_TAIL] for cut in cuts}
        heads = tuple(tails)
        found: list[tuple[int, ...]] = []
        for token, spelling in enumerate(self._spellings):
            if text in spelling:
                found.append((token,))
            elif spelling.endswith(heads):
                found += ((token, *tails[head]) for head in heads if spelling.endswith(head))
        # A character that takes several tokens is in no single token's spelling.
        return found or [tuple(self.encode(text))]

    @cached_property
    def _spellings(self) -> list[str]:
        singles = [[token] for token in range(self.size)]
        texts: list[str] = self._inner.decode_batch(singles, skip_special_tokens=False)
        return texts

    @cached_property
    def _control_starts(self) -> re.Pattern[str]:
        """Matches the first character of each control token, so that overlapping ones count too."""
        rests: dict[str, list[str]] = {}
        for token in self._controls:
            rests.setdefault(token.content[0], []).append(re.escape(token.content[1:]))
        starts = (f"{re.escape(first)}(?={'|'.join(rest)})" for first, rest in rests.items())
        return re.compile("|".join(starts) or "(?!)")

    @cached_property
    def _with_breaks(self) -> tokenizers.Tokenizer:
        """A second copy, so that all other text goes through the file's own settings untouched."""
        inner = parse_tokenizer(self.source, self._path)
        # These would be looked for after the break is gone.
        late = [token for token in self._controls if token.normalized]
        inner.add_tokens(
            [
                AddedToken(t.content, lstrip=t.lstrip, rstrip=t.rstrip, normalized=False)
                for t in late
            ]
        )
        own = [inner.normalizer] if inner.normalizer else []
        inner.normalizer = normalizers.Sequence([normalizers.Replace(_BREAK, ""), *own])
        return inner


class TextStream:
    """Decodes a reply token by token, never splitting a character."""

    def __init__(self, tokenizer: Tokenizer, after: Sequence[int] = ()) -> None:
        """`after` are the last tokens of a text that this one goes on from."""
        self._tokenizer = tokenizer
        # The last group is decoded again with the next, or that one would lose a leading space.
        self._shown = list(after)
        self._held: list[int] = []

    @property
    def is_inside_character(self) -> bool:
        return bool(self._held) and self._held_text().endswith(_UNFINISHED)

    def push(self, token: int) -> str:
        self._held.append(token)
        text = self._held_text()
        if not text or text.endswith(_UNFINISHED):
            return ""
        self._shown, self._held = self._held, []
        return text

    def finish(self, *, cut_short: bool) -> str:
        """What is still held. A reply that was cut drops the half character at its end."""
        text = self._held_text()
        return text.rstrip(_UNFINISHED) if cut_short else text

    def _held_text(self) -> str:
        before = self._tokenizer.decode(self._shown)
        both = self._tokenizer.decode(self._shown + self._held)
        return (
            both[len(before) :] if both.startswith(before) else self._tokenizer.decode(self._held)
        )
