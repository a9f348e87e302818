"""Which instructions XNNPACK runs for a built linear layer on ARM: `make test-arm`.

The library in ExecuTorch's aarch64 wheel has no symbols. So the emulator traces it, and the
multiplications that it executes are counted by the kind of instruction.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from rushlight.convert.checkpoint import WEIGHTS_FILE, Checkpoint
from rushlight.convert.graph import Graph, Tokens
from rushlight.convert.layers import linear
from rushlight.convert.layout import Layout
from rushlight.engine.method import LoadedMethod
from rushlight.engine.pte.program_file import ProgramFile
from tests.models.tiny_model import safetensors

DEPTH, OUTPUTS = 256, 96
ROWS = (1, 6, 33)
LIBRARY = "libexecutorch_backend_xnnpack.so"
# For each emulated CPU, the kinds that may do the work for one row, and for more. An i8mm
# instruction takes two rows, so one row gains nothing from it.
CPUS = {
    "cortex-a72": ({"neon"}, {"neon"}),
    "neoverse-n1": ({"dotprod"}, {"dotprod"}),
    "max,sme=off": ({"dotprod", "i8mm"}, {"i8mm"}),
}
SME_CPUS = {"max": ({"dotprod", "sme"}, {"i8mm", "sme"})}
_SME_BYTES = 32  # Of a streaming vector, by QEMU's default.
# By mnemonic: its kind, and the products in one instruction on 128-bit registers.
MULTIPLIERS = {
    **dict.fromkeys(("smlal", "smlal2", "smull", "smull2"), ("neon", 4)),
    **dict.fromkeys(("sdot", "udot", "usdot", "sudot"), ("dotprod", 16)),
    **dict.fromkeys(("smmla", "ummla", "usmmla"), ("i8mm", 32)),
}


class OneLayer(Layout):
    """As the builder writes one: the inputs' scaling and rotation, and then the product."""

    def __init__(self, bits):
        self._width = bits
        graph = Graph(max(ROWS), max(ROWS))
        inputs = graph.input("float32", 1, Tokens(), DEPTH)
        graph.outputs.append(linear(inputs, "layer", OUTPUTS, "up"))
        super().__init__({"forward": graph}, f"int{bits}")

    plan = None  # No config describes it.

    def _describe(self, folder):
        return {}, None

    def _choose_bits(self, matrices):
        return dict.fromkeys(matrices, self._width)


class Emulator:
    def __init__(self, sdk, folder):
        version = subprocess.check_output(["qemu-aarch64", "--version"], text=True)
        # QEMU 7.2 gives wrong results for the SME kernels, and 10.2 right ones.
        has_sme = tuple(map(int, re.search(r"(\d+)\.(\d+)\.", version).groups())) >= (10, 2)
        self.cpus = CPUS | SME_CPUS if has_sme else CPUS
        self._program, self._trace = folder / "run_layer", folder / "trace"
        include, libraries = sdk / "include", sdk / "lib"
        subprocess.run(
            [
                *("aarch64-linux-gnu-g++", "-std=c++20", "-DC10_USING_CUSTOM_GENERATED_MACROS"),
                *(f"-isystem{include}", f"-I{include}/executorch/runtime/core/portable_type/c10"),
                *(Path(__file__).with_name("run_layer.cpp"), "-o", self._program),
                *(f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-Wl,--no-as-needed"),
                *("-lexecutorch", "-lexecutorch_backend_xnnpack", "-lexecutorch_kernels_optimized"),
            ],
            check=True,
        )
        listing = subprocess.check_output(
            ["aarch64-linux-gnu-objdump", "-d", libraries / LIBRARY],
            text=True,
        )
        found = re.findall(r"^ *(\w+):\t(\w{8}) \t(\S+)\t(\S+)", listing, re.M)
        self._multipliers = {
            int(address, 16): products
            for address, *instruction in found
            if (products := _products(*instruction))
        }

    def run(self, cpu, file, inputs):
        """The outputs, and how many products each kind of instruction made."""
        command = [self._program, file, str(len(inputs)), str(DEPTH)]
        # The first run finds where the library is loaded, so that the second traces nothing else.
        start, end = _library_range(self._launch(cpu, command, inputs).stderr.decode())
        tracing = ["-d", "in_asm,exec,nochain", "-dfilter", f"{start:#x}..{end:#x}"]
        done = self._launch(cpu, [*tracing, "-D", self._trace, *command], inputs)
        assert _library_range(done.stderr.decode()) == (start, end)
        products = Counter()
        for address, times in _executed(self._trace.read_text()).items():
            if address - start in self._multipliers:
                kind, each = self._multipliers[address - start]
                products[kind] += each * times
        return np.frombuffer(done.stdout, np.float32).reshape(-1, OUTPUTS), products

    def _launch(self, cpu, arguments, inputs):
        # With its address space reserved, each run has the same layout.
        command = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-R", "16G", "-cpu", cpu]
        command += arguments
        done = subprocess.run(command, input=inputs.tobytes(), capture_output=True, check=False)
        assert done.returncode == 0, done.stderr.decode()
        return done


def _products(code, mnemonic, target):
    """The kind of a multiplying instruction, and how many products it makes."""
    if mnemonic == "smopa":
        return "sme", _SME_BYTES**2 // 4
    if int(code, 16) & 0xFFF09078 == 0xC1509020:  # SME2's sdot of four vectors, new to objdump.
        return "sme", 4 * _SME_BYTES
    if mnemonic not in MULTIPLIERS or not target.startswith("v"):
        return None
    kind, count = MULTIPLIERS[mnemonic]
    return kind, {"2s": count // 2, "2d": count // 2, "8h": count * 2}.get(target[-3:-1], count)


def _library_range(memory_map):
    spans = re.findall(rf"^(\w+)-(\w+) .*{LIBRARY}$", memory_map, re.M)
    return int(spans[0][0], 16), int(spans[-1][1], 16)


def _executed(trace):
    """How often each address ran. The trace lists a block once, and then names it at each run."""
    blocks = {}
    for listing in re.findall(r"^IN:.*\n((?:(?:0x|OBJD).*\n)+)", trace, re.M):
        first = int(listing.partition(":")[0], 16)
        # A QEMU without a disassembler prints the bytes.
        size = len("".join(re.findall(r"OBJD-T: (\w+)", listing))) // 2 or 4 * listing.count("\n")
        blocks[first] = range(first, first + size, 4)
    counts = Counter()
    for first, times in Counter(re.findall(r"^Trace .*?\[\w+/(\w+)/", trace, re.M)).items():
        counts.update(dict.fromkeys(blocks[int(first, 16)], times))
    return counts


def distance(ours, theirs):
    return float(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))


def check(emulator, folder, bits):
    """Prints a line for each case, and yields whether it passed."""
    random = np.random.default_rng(bits)
    weights = random.standard_normal((OUTPUTS, DEPTH), np.float32)
    (folder / WEIGHTS_FILE).write_bytes(safetensors({"layer.weight": weights}, "F32"))
    file = folder / f"int{bits}.pte"
    OneLayer(bits).write(Checkpoint(folder), file, lambda _: None)
    here = LoadedMethod(ProgramFile(file), "forward")
    # With few digits the rotation is exact, so both sides round the same numbers to int8.
    inputs = np.round(random.standard_normal((max(ROWS), DEPTH), np.float32) * 1024) / 1024
    expected, exact = here.run([inputs[None]])[0][0], inputs @ weights.T
    for cpu, kinds in emulator.cpus.items():
        before = np.empty((0, OUTPUTS))
        for rows in ROWS:
            outputs, products = emulator.run(cpu, file, inputs[:rows])
            kind, count = (products.most_common(1) or [("none", 0)])[0]
            share = count / (rows * DEPTH * OUTPUTS)
            apart, error = distance(outputs, expected[:rows]), distance(outputs, exact[:rows])
            faults = {
                "other instructions": kind not in kinds[rows > 1] or share < 1,
                "wrong results": not (apart < 1e-5 and error < {4: 0.1, 8: 0.015}[bits]),
                "rows depend on the call": not np.array_equal(outputs[: len(before)], before),
            }
            failed = [fault for fault, is_there in faults.items() if is_there]
            print(
                f"int{bits} {rows:4} {cpu:12} {kind:8} {share:8.2f} {apart:12.1e} {error:12.1e}",
                *(f"FAILED: {fault}." for fault in failed),
            )
            before = outputs
            yield not failed


def main(sdk):
    with tempfile.TemporaryDirectory() as name:
        emulator = Emulator(sdk.resolve(), Path(name))
        print("     Rows CPU          Kind     Products  To this CPU   To float32")
        results = [passed for bits in (4, 8) for passed in check(emulator, Path(name), bits)]
    sys.exit(not all(results))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
