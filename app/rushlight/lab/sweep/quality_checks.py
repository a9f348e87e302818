"""How well a model predicts the probe text: alone, against a reference, and beside its siblings."""

from collections.abc import Iterator, Sequence

from rushlight.engine.pte.contract import HEAD
from rushlight.lab.evaluation.reference import read_reference
from rushlight.lab.evaluation.scores import TextScore, bits_per_byte, score_windows
from rushlight.lab.evaluation.texts import WINDOW, cut_windows
from rushlight.lab.sweep.checks import ReferenceCheck, TextCheck
from rushlight.lab.sweep.references import Standard, catalogue_standards, standard_of
from rushlight.lab.sweep.results import Cell, Figure, ModelResult, verdict
from rushlight.lab.sweep.subject import Subject
from rushlight.lab.sweep.traits import probe_text, template_differences, tokenizer_differences

# By the fewest bits of any weights: about twice to four times what sound builds have.
_MOST_KL_BUILT = {32: 0.01, 8: 0.01, 4: 0.1}
# Another exporter may round plainly, which loses far more and is no fault.
_MOST_KL_OTHER = {32: 0.02, 8: 0.5, 4: 1.0}
_MOST_PERPLEXITY_RATIO = 1.5
_SUSPECTS = "The weights, the order of the layers or the rotary settings are wrong."


def check_text(subject: Subject, check: TextCheck) -> Cell:
    score = _score(subject)
    bits = bits_per_byte(score, subject.model.tokenizer, _windows(subject))
    found = f"a perplexity of {score.perplexity:.3g}, or {bits:.2f} bits a byte"
    if bits <= check.max_bits_per_byte:
        return Cell("pass", f"It predicts plain text with {found}.", figures=_figures(score))
    message = (
        f"It cannot predict plain text: it has {found}, and the limit is "
        f"{check.max_bits_per_byte:g}. The weights are ruined, or the tokenizer is not theirs."
    )
    return Cell("fail", message, figures=_figures(score))


def check_reference(subject: Subject, check: ReferenceCheck) -> Cell:
    if not (standard := subject.listing.standard):
        return Cell("skip", _how_to_get_one(subject))
    own, whose = subject.traits, standard.whose
    problems = [*tokenizer_differences(own, standard.traits, whose)]
    comparable = not problems
    problems += template_differences(own, standard.traits, whose)
    agreed = f"Its tokenizer and template are {whose}."
    if not comparable:
        return verdict(problems, agreed)
    score = _score(subject)
    if score.kl is not None:
        limit = _most_kl(subject) if check.max_kl is None else check.max_kl
        distance = f"Its KL from the checkpoint is {score.kl:.3g}, and the limit is {limit:g}."
        problems += [f"{distance} {_SUSPECTS}"] if score.kl > limit else []
    else:
        distance = "There was no reference for its predictions."
    cell = verdict(problems, f"{agreed} {distance}")
    cell.figures = _figures(score)
    return cell


def compare_siblings(model: ModelResult, models: Sequence[ModelResult]) -> Cell:
    """Of two variants that predict very differently, only the worse one fails."""
    if not model.traits:
        return Cell("skip", "The model did not load.")
    problems, names = list[str](), []
    for other in models:
        is_sibling = other is not model and other.model_id == model.model_id
        if is_sibling and (standard := standard_of(other, f"{other.name}'s")):
            names.append(other.name)
            found = [*tokenizer_differences(model.traits, standard.traits, standard.whose)]
            if not found and (perplexity := model.figures.get("perplexity")):
                found += _far_worse(perplexity, standard)
            # Publishers edit a checkpoint's template on purpose.
            if (model.recipe is None) == (other.recipe is None):
                found += template_differences(model.traits, standard.traits, standard.whose)
            problems += found
    if not names:
        return Cell("skip", "There was no sibling: no other variant was loaded in this sweep.")
    return verdict(problems, f"It agrees with {', '.join(names)}.")


def _far_worse(perplexity: float, standard: Standard) -> Iterator[str]:
    if standard.perplexity and perplexity > standard.perplexity * _MOST_PERPLEXITY_RATIO:
        yield (
            f"Its perplexity is {perplexity:,.1f}, and {standard.whose} "
            f"{standard.perplexity:,.1f}. {_SUSPECTS}"
        )


def _windows(subject: Subject) -> list[list[int]]:
    window = min(WINDOW, subject.model.contract.context)
    return cut_windows(subject.model.tokenizer, probe_text(), window)


def _score(subject: Subject) -> TextScore:
    if subject.score is None:
        windows, standard, reference = _windows(subject), subject.listing.standard, None
        if standard and standard.predictions:
            reference = read_reference(standard.predictions)
        fitting = reference if reference and reference.windows == windows else None
        subject.score = score_windows(subject.chat.runner.program, windows, fitting)
    return subject.score


def _figures(score: TextScore) -> dict[Figure, float]:
    figures: dict[Figure, float] = {"perplexity": score.perplexity}
    if score.kl is not None and score.top_agreement is not None:
        figures |= {"kl": score.kl, "top_agreement": score.top_agreement}
    return figures


def _most_kl(subject: Subject) -> float:
    # Only the builder writes that method.
    limits = _MOST_KL_BUILT if HEAD in subject.file.methods else _MOST_KL_OTHER
    return limits[min((matrix.bits for matrix in subject.matrices), default=8)]


def _how_to_get_one(subject: Subject) -> str:
    kin = [
        name
        for name, standard in catalogue_standards().items()
        if standard.traits.vocabulary == subject.traits.vocabulary
    ]
    advice = "The catalogue has no reference for it, so only a baseline or a sibling can serve."
    if kin and subject.listing.modalities is None:
        advice += f" If it is an export of {' or '.join(kin)}, give its path with --as."
    return advice
