"""A program with its tokenizer, checked to belong together."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

from rushlight.engine import _native
from rushlight.engine.constraints.matcher import Grammars
from rushlight.engine.files import ModelFiles, TokenizerConfig, read_tokenizer_config
from rushlight.engine.runtime.drafts.call_costs import CallCosts
from rushlight.engine.runtime.program import Program, load_program
from rushlight.engine.runtime.runner import RunnerGroup, SequenceRunner
from rushlight.engine.runtime.saved_caches import SavedCaches
from rushlight.engine.sampling import SamplingOptions
from rushlight.engine.tokenizer import Tokenizer
from rushlight.errors import RushlightError

_BEFORE_PACKING_S, _BETWEEN_REPORTS_S = 0.01, 0.05


class LanguageModel:
    """The weights, the tokenizer and the grammars. Each of its runners has a cache of its own."""

    def __init__(
        self,
        program: Program,
        tokenizer: Tokenizer,
        config: TokenizerConfig,
        end_tokens: Sequence[str] = (),
        image_brackets: tuple[str, str] | None = None,
        saved_caches: SavedCaches | None = None,
    ) -> None:
        self.contract = program.contract
        tokenizer.fit(self.contract.vocabulary)
        self._program, self._saved_caches = program, saved_caches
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
    ) -> "LanguageModel":
        """With a `cache_folder`, long chats are saved there when they leave the cache.

        `on_progress` hears what share of the weights is ready, on this thread.
        """
        progress, report = _native.Progress(), on_progress or (lambda _share: None)
        with ThreadPoolExecutor(1) as pool:
            loading = pool.submit(load_program, files.program, progress)
            # Parsing the tokenizer keeps the GIL. Only packing the weights can go on without it.
            while not progress.share and not wait([loading], _BEFORE_PACKING_S).done:
                pass
            try:
                report(progress.share)
                config = read_tokenizer_config(files.tokenizer_folder)
                tokenizer = Tokenizer(files.tokenizer_folder, config.chat_template)
                while not wait([loading], _BETWEEN_REPORTS_S).done:
                    report(progress.share)
            finally:
                program = loading.result()
        report(1.0)
        saved = SavedCaches(cache_folder, program.identity) if cache_folder else None
        return cls(program, tokenizer, config, files.end_tokens, files.image_brackets, saved)

    @property
    def weights_memory(self) -> int:
        """In bytes, without the runners' caches."""
        return self._program.weights_memory

    def new_runner(self) -> SequenceRunner:
        """A further sequence, with an empty cache. It shares the weights, so it is cheap."""
        runner = SequenceRunner(self._program.new_sequence())
        runner.saved = self._saved_caches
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
