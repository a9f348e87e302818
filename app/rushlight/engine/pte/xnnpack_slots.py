"""As `program_slots.py`, for ExecuTorch's `backends/xnnpack/serialization/schema.fbs`."""

LAST_NODE, LAST_DATATYPE = 47, 14
"""The highest codes in ExecuTorch 1.5."""


class XNNGraphSlots:
    XNODES = 1
    XVALUES = 2
    INPUT_IDS = 4
    OUTPUT_IDS = 5
    CONSTANT_DATA = 8


class ConstantDataOffsetSlots:
    OFFSET = 0
    SIZE = 1
    NAMED_KEY = 2


class XNodeSlots:
    XNODE_UNION_TYPE = 0
    XNODE_UNION = 1
    OUTPUT_MIN_MAX = 3


class XNodeUnionCodes:
    XNN_ADD = 1
    XNN_FULLY_CONNECTED = 2
    XNN_SOFTMAX = 3
    XNN_SIGMOID = 4
    XNN_STATIC_TRANSPOSE = 5
    XNN_DIV = 8
    XNN_MINIMUM = 12
    XNN_DEPTHWISE_CONV2D = 13
    XNN_MULTIPLY = 15
    XNN_SUBTRACT = 16
    XNN_CONVERT = 18
    XNN_STATIC_RESHAPE = 20
    XNN_NEGATE = 27
    XNN_SQUARE = 28
    XNN_CONCATENATE2 = 32
    XNN_BATCH_MATRIX_MULTIPLY = 37
    XNN_RECIPROCAL_SQUARE_ROOT = 40
    XNN_GELU = 42
    XNN_SIN = 45
    XNN_COPY = 46
    XNN_COS = 47


class XNNNode1x1Slots:
    INPUT_ID = 0
    OUTPUT_ID = 1
    FLAGS = 2


class XNNNode2x1Slots:
    INPUT1_ID = 0
    INPUT2_ID = 1
    OUTPUT_ID = 2
    FLAGS = 3


class XNNCatSlots:
    AXIS = 0
    INPUT1_ID = 1
    INPUT2_ID = 2
    OUTPUT_ID = 5


class XNNFullyConnectedSlots:
    INPUT1_ID = 0
    FILTER_ID = 1
    BIAS_ID = 2
    OUTPUT_ID = 3
    FLAGS = 4


class XNNStaticReshapeSlots:
    NEW_SHAPE = 1
    INPUT_ID = 2
    OUTPUT_ID = 3


class XNNStaticTransposeSlots:
    PERM = 1
    INPUT_ID = 2
    OUTPUT_ID = 3


class XNNNodeConvSlots:
    PADDING_TOP = 0
    PADDING_LEFT = 3
    SUBSAMPLING_HEIGHT = 6
    GROUP_OUTPUT_CHANNELS = 11
    INPUT1_ID = 15
    FILTER_ID = 16
    BIAS_ID = 17
    OUTPUT_ID = 18
    FLAGS = 19


class XValueSlots:
    XVALUE_UNION_TYPE = 0
    XVALUE_UNION = 1


class XValueUnionCodes:
    XNN_QUANTIZED_TENSOR_VALUE = 2


class XNNTensorValueSlots:
    DATATYPE = 0
    DIMS = 2
    CONSTANT_BUFFER_IDX = 3
    EXTERNAL_ID = 4
    FLAGS = 5
    ID_OUT = 6


class XNNDatatypeCodes:
    XNN_DATATYPE_FP32 = 1
    XNN_DATATYPE_FP16 = 2
    XNN_DATATYPE_QCINT8 = 6
    XNN_DATATYPE_QDINT8 = 9
    XNN_DATATYPE_QBINT4 = 10


class XNNQuantizedTensorValueSlots:
    TENSOR_VALUE = 0
    QUANT_PARAMS = 2


class PerChannelQuantSlots:
    CHANNEL_DIM = 1
    SCALE_BUFFER_IDX = 2


class PerChannelGroupQuantSlots:
    CHANNEL_DIM = 1
    GROUP_SIZE = 2
    SCALE_BUFFER_IDX = 4


class PerTokenDynamicQuantSlots:
    NUM_NONBATCH_DIMS = 0
