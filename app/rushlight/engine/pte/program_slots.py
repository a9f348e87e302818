"""The fields that the reader uses of ExecuTorch's `schema/program.fbs`, under their names there.

A union takes two slots: its type, and then its table. The classes that flatc generates are not
used for reading, because they check no bounds.
"""


class ProgramSlots:
    EXECUTION_PLAN = 1
    CONSTANT_BUFFER = 2
    BACKEND_DELEGATE_DATA = 3
    SEGMENTS = 4
    CONSTANT_SEGMENT = 5
    MUTABLE_DATA_SEGMENTS = 6
    NAMED_DATA = 7


class BufferSlots:
    STORAGE = 0


class BackendDelegateInlineDataSlots:
    DATA = 0


class DataSegmentSlots:
    OFFSET = 0
    SIZE = 1


class SubsegmentOffsetsSlots:
    SEGMENT_INDEX = 0
    OFFSETS = 1


class NamedDataSlots:
    KEY = 0
    SEGMENT_INDEX = 1


class ExecutionPlanSlots:
    NAME = 0
    VALUES = 2
    INPUTS = 3
    OUTPUTS = 4
    CHAINS = 5
    OPERATORS = 6
    DELEGATES = 7
    NON_CONST_BUFFER_SIZES = 8


class OperatorSlots:
    NAME = 0
    OVERLOAD = 1


class BackendDelegateSlots:
    ID = 0
    PROCESSED = 1
    COMPILE_SPECS = 2


class BackendDelegateDataReferenceSlots:
    LOCATION = 0
    INDEX = 1


class ChainSlots:
    INSTRUCTIONS = 2


class InstructionSlots:
    INSTR_ARGS_TYPE = 0
    INSTR_ARGS = 1


class InstructionArgumentsCodes:
    KERNEL_CALL = 1
    DELEGATE_CALL = 2
    MOVE_CALL = 3
    JUMP_FALSE_CALL = 4
    FREE_CALL = 5


class KernelCallSlots:
    OP_INDEX = 0
    ARGS = 1


class DelegateCallSlots:
    DELEGATE_INDEX = 0
    ARGS = 1


class MoveCallSlots:
    MOVE_FROM = 0
    MOVE_TO = 1


class JumpFalseCallSlots:
    COND_VALUE_INDEX = 0


class FreeCallSlots:
    VALUE_INDEX = 0


class EValueSlots:
    VAL_TYPE = 0
    VAL = 1


class KernelTypesCodes:
    NULL = 1
    INT = 2
    BOOL = 3
    DOUBLE = 4
    TENSOR = 5
    STRING = 6
    INT_LIST = 7
    DOUBLE_LIST = 8
    BOOL_LIST = 9
    TENSOR_LIST = 10
    OPTIONAL_TENSOR_LIST = 11


ONLY_FIELD = 0
"""The tables of scalars, strings and lists each have one field."""


class TensorSlots:
    SCALAR_TYPE = 0
    SIZES = 2
    DIM_ORDER = 3
    DATA_BUFFER_IDX = 5
    ALLOCATION_INFO = 6
    SHAPE_DYNAMISM = 8
    EXTRA_TENSOR_INFO = 9


class ExtraTensorInfoSlots:
    MUTABLE_DATA_SEGMENTS_IDX = 0
    FULLY_QUALIFIED_NAME = 1
    LOCATION = 2


class AllocationDetailsSlots:
    MEMORY_ID = 0
    MEMORY_OFFSET_LOW = 1
    MEMORY_OFFSET_HIGH = 2
