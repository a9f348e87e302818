"""What an evaluation found, as the table's rows, as sentences, and as JSON."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from rushlight.errors import RushlightError
from rushlight.lab.evaluation.answers import Answer
from rushlight.lab.evaluation.intervals import Paired, wilson
from rushlight.lab.evaluation.page import render, variants_html
from rushlight.lab.evaluation.plan import BUILT_IN_SET, EvalPlan
from rushlight.lab.evaluation.reference import Reference
from rushlight.lab.evaluation.scores import TextScore
from rushlight.lab.evaluation.table import VariantRow, describe_paired, recommend

FORMAT = 1


@dataclass(frozen=True)
class Measured:
    name: str
    size: int
    memory: int | None
    prefill: float | None
    decode: float | None
    score: TextScore | None
    bits_per_byte: float | None
    answers: list[Answer]
    in_blocks: bool
    """Whether the text was scored at prefill speed."""

    @property
    def marks(self) -> list[bool]:
        return [answer.correct for answer in self.answers]


@dataclass(frozen=True)
class Evaluation:
    plan: EvalPlan
    models: list[Measured]
    reference: Reference | None
    """The one that was given, or else the first model's if that was needed."""
    resumed: int = 0

    @property
    def rows(self) -> list[VariantRow]:
        return [self._row(model) for model in self.models]

    def paired(self, model: Measured) -> Paired | None:
        first = self.models[0]
        return Paired.of(first.marks, model.marks) if model is not first and model.marks else None

    def notes(self) -> Iterator[str]:
        plan, first = self.plan, self.models[0]
        for model in self.models:
            if paired := self.paired(model):
                yield describe_paired(first.name, model.name, paired)
        if first.score:
            compared = any(model.score and model.score.kl is not None for model in self.models)
            against = f" KL is from {self.reference.model}." if compared and self.reference else ""
            yield (
                f"Perplexity is over {first.score.tokens:,} tokens of {plan.text_name}, "
                f"in windows of {plan.window_length:,}.{against}"
            )
        if plan.items:
            labels = ", which is model-labelled" * (plan.set_name == BUILT_IN_SET)
            count = f"{len(plan.items):,} item{'s' * (len(plan.items) > 1)}"
            yield f"Accuracy is over {count} of {plan.set_name}{labels}."
        for model in self.models:
            if model.score and model.score.kl is None and model is not first:
                yield f"{model.name} has another vocabulary: no KL. Compare its bits a byte."
            if model.score and not model.in_blocks:
                yield f"{model.name} gives one token's logits a call, so scoring it is slow."
            if cut := sum(answer.cut and not answer.correct for answer in model.answers):
                yield f"{model.name} ran out of tokens in {cut:,} of its wrong replies."

    def as_json(self, max_kl: float) -> dict[str, object]:
        plan = self.plan
        return {
            "format": FORMAT,
            "text": plan.text_name if self.models[0].score else None,
            "window": plan.window_length if self.models[0].score else None,
            "set": plan.set_name if plan.items else None,
            "reference": self.reference and self.reference.model,
            "max_kl": max_kl,
            "ship": recommend(self.rows, max_kl).name or None,
            "models": [self._model_as_json(model) for model in self.models],
        }

    def as_html(self, max_kl: float) -> bytes:
        missed = [
            (item, answers)
            for item, *answers in zip(
                self.plan.items, *(m.answers for m in self.models), strict=True
            )
            if not all(answer.correct for answer in answers)
        ]
        table, names = variants_html(self.rows, max_kl), [model.name for model in self.models]
        notes = list(self.notes())
        page = render("eval/report.html", table=table, notes=notes, names=names, missed=missed)
        return page.encode(errors="replace")

    def _row(self, model: Measured) -> VariantRow:
        score, own_reference = model.score, not self.plan.reference
        return VariantRow(
            model.name,
            model.size,
            model.memory,
            model.prefill,
            model.decode,
            perplexity=score.perplexity if score else None,
            kl=score.kl if score else None,
            top_agreement=score.top_agreement if score else None,
            correct=sum(model.marks),
            asked=len(model.marks),
            is_reference=own_reference and model is self.models[0],
            bits_per_byte=model.bits_per_byte,
            paired=self.paired(model),
        )

    def _model_as_json(self, model: Measured) -> dict[str, object]:
        row, score, paired = self._row(model), model.score, self.paired(model)
        tests = ("difference", "interval", "p_value")
        return {
            "name": model.name,
            "size_mb": model.size / 1e6,
            "memory_mb": model.memory and model.memory / 1e6,
            "prefill_tokens_per_s": model.prefill,
            "decode_tokens_per_s": model.decode,
            "tokens": score and score.tokens,
            "perplexity": row.perplexity,
            "bits_per_byte": model.bits_per_byte,
            "mean_kl": row.kl,
            "kl_99": score and score.kl_99,
            "top_token": row.top_agreement,
            "accuracy": row.accuracy,
            "accuracy_interval": wilson(sum(model.marks), row.asked) if row.asked else None,
            "paired": paired and asdict(paired) | {name: getattr(paired, name) for name in tests},
            "answers": [
                {"line": item.line, "id": item.id} | msgspec.structs.asdict(answer)
                for item, answer in zip(self.plan.items, model.answers, strict=True)
            ],
        }


def write_output(path: Path, content: bytes) -> None:
    """A write that fails leaves the file that was there."""
    unfinished = path.with_name(path.name + ".new")
    try:
        unfinished.write_bytes(content)
        unfinished.replace(path)
    except OSError as error:
        raise RushlightError(f"Cannot write {path}: {error.strerror}.") from error
