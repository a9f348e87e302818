"""WORKAROUND: llguidance compiles by recursion, with no limit on its depth.

Each rule or `$ref` that leads to another takes about 4 kB of stack. A chain of a few thousand
would end the process, and of a few hundred on the smaller stacks of Windows and macOS.
"""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_CHARACTERS_PER_MEGABYTE = 1500
# Windows takes no more. The limits on a format's size keep within it.
_MOST_MEGABYTES = 255
# The size of new threads' stacks is one setting for the whole process.
_SIZING = threading.Lock()


def compile_on_deep_stack(compile: Callable[[str], Result], lark: str) -> Result:
    megabytes = min(8 + len(lark) // _CHARACTERS_PER_MEGABYTE, _MOST_MEGABYTES)
    with ThreadPoolExecutor(1) as pool:
        with _SIZING:
            usual = threading.stack_size(megabytes << 20)
            try:
                compiled = pool.submit(compile, lark)
            finally:
                threading.stack_size(usual)
        return compiled.result()
