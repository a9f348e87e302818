"""A program with its tokenizer, checked to belong together."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path

from rushlight.engine import _native
from rushlight.engine.constraints.matcher import Grammars
from rushlight.engine.devices.choice import Device, DeviceChoice
from rushlight.engine.devices.loading import load_on_device
from rushlight.engine.devices.movable_runner import MovableRunner
from rushlight.engine.devices.placement import DeviceWeights, Placement, load_weights
from rushlight.engine.files import ModelFiles, TokenizerConfig, read_tokenizer_config
from rushlight.engine.runtime.drafts.call_costs import CallCosts
from rushlight.engine.runtime.program import Program
from rushlight.engine.runtime.runner import RunnerGroup
from rushlight.engine.sampling import SamplingOptions
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError

_BEFORE_PACKING_S, _BETWEEN_REPORTS_S = 0.01, 0.05


class LanguageModel:
    """The weights, the tokenizer and the grammars. Each of its runners has a cache of its own."""

    def __init__(
        self,
        program: Program | Placement,
        tokenizer: Tokenizer,
        config: TokenizerConfig,
        end_tokens: Sequence[str] = (),
        image_brackets: tuple[str, str] | None = None,
    ) -> None:
        """A bare program counts as the CPU's."""
        if not isinstance(program, Placement):
            program = Placement(DeviceWeights("cpu", program))
        self.placement, self.contract = program, program.usual.program.contract
        tokenizer.fit(self.contract.vocabulary)
        self._runners = RunnerGroup()
        self.call_costs = CallCosts(program.most_rows)
        self.tokenizer = tokenizer
        self.config = config
        self.image_brackets = image_brackets
        named = (tokenizer.id_of(text) for text in (config.eos_token, *end_tokens) if text)
        self.end_ids = {*self.contract.end_ids, *(token for token in named if token is not None)}
        self.grammars = Grammars(tokenizer, self.end_ids)

    @classmethod
    def load(
        cls,
        files: ModelFiles,
        cache_folder: Path | None = None,
        on_progress: Callable[[float], None] | None = None,
        device: DeviceChoice = "cpu",
    ) -> "LanguageModel":
        """With a `cache_folder`, long chats are saved there when they leave the cache.

        `on_progress` hears what share of the weights is ready, on this thread.
        """
        report = on_progress or (lambda _share: None)
        load = partial(_load_with_tokenizer, files, cache_folder, report)
        (weights, tokenizer, config), why_cpu = load_on_device(files, device, load)
        report(1.0)
        load_other = partial(load_weights, files.program, cache_folder=cache_folder)
        placement = Placement(weights, device, load_other, why_cpu)
        return cls(placement, tokenizer, config, files.end_tokens, files.image_brackets)

    @property
    def weights_memory(self) -> int:
        """In bytes, on all devices, without the runners' caches."""
        return self.placement.memory

    def new_runner(self) -> MovableRunner:
        """A further sequence, with an empty cache. It shares the weights, so it is cheap."""
        runner = MovableRunner(self.placement)
        self._runners.add(runner)
        return runner

    def make_sampler(
        self, options: SamplingOptions, seed: int, history: Sequence[int]
    ) -> _native.Sampler:
        """The penalties see `history`, which is the prompt, as in llama.cpp, without its media."""
        texts = options.dry_sequence_breakers if options.dry_multiplier else ()
        breakers = self.tokenizer.dry_breakers(texts)
        try:
            sampler = _native.Sampler(
                options, seed, breakers, self.tokenizer.size, self.contract.context
            )
            sampler.accept([token for token in history if token >= 0])
        except RuntimeError as error:
            raise RushlightError(f"{error}.") from error
        return sampler


def _load_with_tokenizer(
    files: ModelFiles, cache_folder: Path | None, report: Callable[[float], None], device: Device
) -> tuple[DeviceWeights, Tokenizer, TokenizerConfig]:
    def read_tokenizer() -> tuple[Tokenizer, TokenizerConfig]:
        config = read_tokenizer_config(files.tokenizer_folder)
        return Tokenizer(files.tokenizer_folder, config.chat_template), config

    if device == "gpu":
        weights = load_weights(files.program, device, cache_folder, on_progress=report)
        return weights, *read_tokenizer()
    progress = _native.Progress()
    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load_weights, files.program, device, cache_folder, progress)
        # Parsing the tokenizer keeps the GIL. Only packing the weights can go on without it.
        while not progress.share and not wait([loading], _BEFORE_PACKING_S).done:
            pass
        try:
            report(progress.share)
            tokenizer, config = read_tokenizer()
            while not wait([loading], _BETWEEN_REPORTS_S).done:
                report(progress.share)
        finally:
            weights = loading.result()
    return weights, tokenizer, config
