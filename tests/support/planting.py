"""Edits a copy of a model's files in place, as a faulty exporter might have written them."""

import hashlib
import json
import shutil
import struct
from functools import cached_property

import numpy as np

from rushlight.engine.pte import program_slots as fbs
from rushlight.engine.pte.program_file import ProgramFile
from rushlight.engine.pte.records import TensorSpec
from rushlight.lab.sweep.stored_weights import delegated_matrices


class Copy:
    """`file` describes the original, whose layout no edit changes."""

    def __init__(self, file: ProgramFile, folder):
        self.file, self.folder, self.program = file, folder, folder / "model.pte"
        folder.mkdir(parents=True)
        for name in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(file.path.with_name(name), folder / name)
        shutil.copyfile(file.path, self.program)
        self.bytes = np.memmap(self.program, np.uint8, "r+")
        self.decoder = file.methods["forward"]

    @cached_property
    def matrices(self):
        return delegated_matrices(self.file)

    def view(self, part, dtype=np.uint8):
        return self.bytes[part.offset : part.offset + part.size].view(dtype)

    def write(self, offset, data):
        self.bytes[offset : offset + len(data)] = np.frombuffer(data, np.uint8)

    def swap(self, one, other):
        self.view(one)[:], self.view(other)[:] = self.view(other).copy(), self.view(one).copy()

    def constants(self, fits):
        return [t for t in self.decoder.tensors if t.stored and not t.placement and fits(t)]

    def rehash(self):
        """An exporter hashes what it writes, faults included, so the hashes give nothing away."""
        graphs = [self.file.graph(d) for m in self.file.methods.values() for d in m.delegates]
        places = [(0, self.file.flatbuffer), *(graph.stored[1] for graph in graphs)]
        for key, part in self.file.named_data.items():
            if (digest := hashlib.sha256(self.view(part)).hexdigest()) != key:
                for offset, data in places:
                    if (at := data.find(key.encode())) >= 0:
                        self.write(offset + at, digest.encode())

    def respell(self, old, new):
        """A name in the program, for one of the same length."""
        assert len(old) == len(new) and old.encode() in self.file.flatbuffer
        self.write(0, self.file.flatbuffer.replace(old.encode(), new.encode()))

    def drop_method(self, name):
        self.respell(name, "x" + name[1:])

    def set_constant(self, name, number):
        method = self.file.methods[name]
        field = self._value_table(method, method.output_indices[0])._field(fbs.ONLY_FIELD)
        assert field
        self.write(field, struct.pack("<q", number))

    def set_size(self, fits, axis, size):
        for index in range(self.decoder.value_count):
            if isinstance(tensor := self.decoder.value(index), TensorSpec) and fits(tensor):
                start, _ = self._value_table(self.decoder, index).vector(fbs.TensorSlots.SIZES)
                self.write(start + 4 * axis, struct.pack("<i", size))

    def set_delegate(self, step, delegate):
        (chain,) = self.decoder.table.tables(fbs.ExecutionPlanSlots.CHAINS)
        call = chain.table_at(fbs.ChainSlots.INSTRUCTIONS, step)
        call = call.table(fbs.InstructionSlots.INSTR_ARGS)
        self.write(call._field(fbs.DelegateCallSlots.DELEGATE_INDEX), struct.pack("<i", delegate))

    def read_json(self, name="tokenizer_config.json"):
        return json.loads((self.folder / name).read_text(encoding="utf-8"))

    def set_json(self, name="tokenizer_config.json", /, **fields):
        """None removes a key."""
        whole = (self.read_json(name) if (self.folder / name).exists() else {}) | fields
        kept = {key: value for key, value in whole.items() if fields.get(key, 0) is not None}
        (self.folder / name).write_text(json.dumps(kept), encoding="utf-8")

    def edit_template(self, old, new):
        template = self.read_json()["chat_template"]
        assert old in template
        self.set_json(chat_template=template.replace(old, new))

    @staticmethod
    def _value_table(method, index):
        holder = method.table.table_at(fbs.ExecutionPlanSlots.VALUES, index)
        return holder.table(fbs.EValueSlots.VAL)
