"""The real GPU program on MLX's CPU device, with faults at chosen calls."""

from collections import Counter

from rushlight.engine.devices.verdicts import Verdict


class FaultyGpu:
    """`calls` counts by method. `forward_rows` is behind every call of the decoder."""

    def __init__(self, monkeypatch):
        from rushlight.engine.runtime.gpu.method import GpuMethod
        from rushlight.engine.runtime.gpu.program import GpuProgram

        self.calls, self._faults = Counter(), {}
        passed = Verdict(True, "It passes.")
        monkeypatch.setattr("rushlight.engine.devices.loading.verdict_on", lambda files: passed)
        for name in ("forward_rows", "save", "restore", "copy_from", "cache_memory"):
            monkeypatch.setattr(GpuProgram, name, self._watched(name, getattr(GpuProgram, name)))
        monkeypatch.setattr(GpuMethod, "run", self._watched("run", GpuMethod.run))

    def fail(self, method="forward_rows", after=0, spoil=None):
        """From the call that follows `after` more. `spoil` changes its result instead."""
        self._faults[method] = self.calls[method] + after, spoil

    def mend(self):
        self._faults.clear()

    def _watched(self, name, method):
        def call(*arguments):
            self.calls[name] += 1
            result = method(*arguments)
            last_sound, spoil = self._faults.get(name, (self.calls[name], None))
            if self.calls[name] <= last_sound:
                return result
            if spoil:
                return spoil(result)
            raise RuntimeError("[METAL] Command buffer execution failed")

        return call
