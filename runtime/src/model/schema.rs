//! The tables and enums of the TFLite schema, under the schema's names.
//!
//! Written by `tools/generate_schema.py`; edit that, not this.

use super::flatbuffer::Vector;
use super::macros::{enumeration, table, union};

enumeration! { TensorType: i8 {
    FLOAT32 = 0, FLOAT16 = 1, INT32 = 2, UINT8 = 3, INT64 = 4, STRING = 5, BOOL = 6, INT16 = 7,
    COMPLEX64 = 8, INT8 = 9, FLOAT64 = 10, COMPLEX128 = 11, UINT64 = 12, RESOURCE = 13,
    VARIANT = 14, UINT32 = 15, UINT16 = 16, INT4 = 17, BFLOAT16 = 18, INT2 = 19, UINT4 = 20,
    FLOAT8_E4M3FN = 21, FLOAT8_E5M2 = 22,
} }
union! { QuantizationDetails {
    CustomQuantization = 1, BlockwiseQuantization = 2, MultiAxisQuantization = 3,
} }
enumeration! { DimensionType: i8 { DENSE = 0, SPARSE_CSR = 1 } }
union! { SparseIndexVector { Int32Vector = 1, Uint16Vector = 2, Uint8Vector = 3 } }
enumeration! { BuiltinOperator: i32 {
    ADD = 0, AVERAGE_POOL_2D = 1, CONCATENATION = 2, CONV_2D = 3, DEPTHWISE_CONV_2D = 4,
    DEPTH_TO_SPACE = 5, DEQUANTIZE = 6, EMBEDDING_LOOKUP = 7, FLOOR = 8, FULLY_CONNECTED = 9,
    HASHTABLE_LOOKUP = 10, L2_NORMALIZATION = 11, L2_POOL_2D = 12,
    LOCAL_RESPONSE_NORMALIZATION = 13, LOGISTIC = 14, LSH_PROJECTION = 15, LSTM = 16,
    MAX_POOL_2D = 17, MUL = 18, RELU = 19, RELU_N1_TO_1 = 20, RELU6 = 21, RESHAPE = 22,
    RESIZE_BILINEAR = 23, RNN = 24, SOFTMAX = 25, SPACE_TO_DEPTH = 26, SVDF = 27, TANH = 28,
    CONCAT_EMBEDDINGS = 29, SKIP_GRAM = 30, CALL = 31, CUSTOM = 32, EMBEDDING_LOOKUP_SPARSE = 33,
    PAD = 34, UNIDIRECTIONAL_SEQUENCE_RNN = 35, GATHER = 36, BATCH_TO_SPACE_ND = 37,
    SPACE_TO_BATCH_ND = 38, TRANSPOSE = 39, MEAN = 40, SUB = 41, DIV = 42, SQUEEZE = 43,
    UNIDIRECTIONAL_SEQUENCE_LSTM = 44, STRIDED_SLICE = 45, BIDIRECTIONAL_SEQUENCE_RNN = 46,
    EXP = 47, TOPK_V2 = 48, SPLIT = 49, LOG_SOFTMAX = 50, DELEGATE = 51,
    BIDIRECTIONAL_SEQUENCE_LSTM = 52, CAST = 53, PRELU = 54, MAXIMUM = 55, ARG_MAX = 56,
    MINIMUM = 57, LESS = 58, NEG = 59, PADV2 = 60, GREATER = 61, GREATER_EQUAL = 62,
    LESS_EQUAL = 63, SELECT = 64, SLICE = 65, SIN = 66, TRANSPOSE_CONV = 67, SPARSE_TO_DENSE = 68,
    TILE = 69, EXPAND_DIMS = 70, EQUAL = 71, NOT_EQUAL = 72, LOG = 73, SUM = 74, SQRT = 75,
    RSQRT = 76, SHAPE = 77, POW = 78, ARG_MIN = 79, FAKE_QUANT = 80, REDUCE_PROD = 81,
    REDUCE_MAX = 82, PACK = 83, LOGICAL_OR = 84, ONE_HOT = 85, LOGICAL_AND = 86, LOGICAL_NOT = 87,
    UNPACK = 88, REDUCE_MIN = 89, FLOOR_DIV = 90, REDUCE_ANY = 91, SQUARE = 92, ZEROS_LIKE = 93,
    FILL = 94, FLOOR_MOD = 95, RANGE = 96, RESIZE_NEAREST_NEIGHBOR = 97, LEAKY_RELU = 98,
    SQUARED_DIFFERENCE = 99, MIRROR_PAD = 100, ABS = 101, SPLIT_V = 102, UNIQUE = 103, CEIL = 104,
    REVERSE_V2 = 105, ADD_N = 106, GATHER_ND = 107, COS = 108, WHERE = 109, RANK = 110, ELU = 111,
    REVERSE_SEQUENCE = 112, MATRIX_DIAG = 113, QUANTIZE = 114, MATRIX_SET_DIAG = 115, ROUND = 116,
    HARD_SWISH = 117, IF = 118, WHILE = 119, NON_MAX_SUPPRESSION_V4 = 120,
    NON_MAX_SUPPRESSION_V5 = 121, SCATTER_ND = 122, SELECT_V2 = 123, DENSIFY = 124,
    SEGMENT_SUM = 125, BATCH_MATMUL = 126, PLACEHOLDER_FOR_GREATER_OP_CODES = 127, CUMSUM = 128,
    CALL_ONCE = 129, BROADCAST_TO = 130, RFFT2D = 131, CONV_3D = 132, IMAG = 133, REAL = 134,
    COMPLEX_ABS = 135, HASHTABLE = 136, HASHTABLE_FIND = 137, HASHTABLE_IMPORT = 138,
    HASHTABLE_SIZE = 139, REDUCE_ALL = 140, CONV_3D_TRANSPOSE = 141, VAR_HANDLE = 142,
    READ_VARIABLE = 143, ASSIGN_VARIABLE = 144, BROADCAST_ARGS = 145, RANDOM_STANDARD_NORMAL = 146,
    BUCKETIZE = 147, RANDOM_UNIFORM = 148, MULTINOMIAL = 149, GELU = 150,
    DYNAMIC_UPDATE_SLICE = 151, RELU_0_TO_1 = 152, UNSORTED_SEGMENT_PROD = 153,
    UNSORTED_SEGMENT_MAX = 154, UNSORTED_SEGMENT_SUM = 155, ATAN2 = 156, UNSORTED_SEGMENT_MIN = 157,
    SIGN = 158, BITCAST = 159, BITWISE_XOR = 160, RIGHT_SHIFT = 161, STABLEHLO_LOGISTIC = 162,
    STABLEHLO_ADD = 163, STABLEHLO_DIVIDE = 164, STABLEHLO_MULTIPLY = 165, STABLEHLO_MAXIMUM = 166,
    STABLEHLO_RESHAPE = 167, STABLEHLO_CLAMP = 168, STABLEHLO_CONCATENATE = 169,
    STABLEHLO_BROADCAST_IN_DIM = 170, STABLEHLO_CONVOLUTION = 171, STABLEHLO_SLICE = 172,
    STABLEHLO_CUSTOM_CALL = 173, STABLEHLO_REDUCE = 174, STABLEHLO_ABS = 175, STABLEHLO_AND = 176,
    STABLEHLO_COSINE = 177, STABLEHLO_EXPONENTIAL = 178, STABLEHLO_FLOOR = 179, STABLEHLO_LOG = 180,
    STABLEHLO_MINIMUM = 181, STABLEHLO_NEGATE = 182, STABLEHLO_OR = 183, STABLEHLO_POWER = 184,
    STABLEHLO_REMAINDER = 185, STABLEHLO_RSQRT = 186, STABLEHLO_SELECT = 187,
    STABLEHLO_SUBTRACT = 188, STABLEHLO_TANH = 189, STABLEHLO_SCATTER = 190,
    STABLEHLO_COMPARE = 191, STABLEHLO_CONVERT = 192, STABLEHLO_DYNAMIC_SLICE = 193,
    STABLEHLO_DYNAMIC_UPDATE_SLICE = 194, STABLEHLO_PAD = 195, STABLEHLO_IOTA = 196,
    STABLEHLO_DOT_GENERAL = 197, STABLEHLO_REDUCE_WINDOW = 198, STABLEHLO_SORT = 199,
    STABLEHLO_WHILE = 200, STABLEHLO_GATHER = 201, STABLEHLO_TRANSPOSE = 202, DILATE = 203,
    STABLEHLO_RNG_BIT_GENERATOR = 204, REDUCE_WINDOW = 205, STABLEHLO_COMPOSITE = 206,
    STABLEHLO_SHIFT_LEFT = 207, STABLEHLO_CBRT = 208, STABLEHLO_CASE = 209,
} }
union! { BuiltinOptions {
    Conv2DOptions = 1, DepthwiseConv2DOptions = 2, ConcatEmbeddingsOptions = 3,
    LSHProjectionOptions = 4, Pool2DOptions = 5, SVDFOptions = 6, RNNOptions = 7,
    FullyConnectedOptions = 8, SoftmaxOptions = 9, ConcatenationOptions = 10, AddOptions = 11,
    L2NormOptions = 12, LocalResponseNormalizationOptions = 13, LSTMOptions = 14,
    ResizeBilinearOptions = 15, CallOptions = 16, ReshapeOptions = 17, SkipGramOptions = 18,
    SpaceToDepthOptions = 19, EmbeddingLookupSparseOptions = 20, MulOptions = 21, PadOptions = 22,
    GatherOptions = 23, BatchToSpaceNDOptions = 24, SpaceToBatchNDOptions = 25,
    TransposeOptions = 26, ReducerOptions = 27, SubOptions = 28, DivOptions = 29,
    SqueezeOptions = 30, SequenceRNNOptions = 31, StridedSliceOptions = 32, ExpOptions = 33,
    TopKV2Options = 34, SplitOptions = 35, LogSoftmaxOptions = 36, CastOptions = 37,
    DequantizeOptions = 38, MaximumMinimumOptions = 39, ArgMaxOptions = 40, LessOptions = 41,
    NegOptions = 42, PadV2Options = 43, GreaterOptions = 44, GreaterEqualOptions = 45,
    LessEqualOptions = 46, SelectOptions = 47, SliceOptions = 48, TransposeConvOptions = 49,
    SparseToDenseOptions = 50, TileOptions = 51, ExpandDimsOptions = 52, EqualOptions = 53,
    NotEqualOptions = 54, ShapeOptions = 55, PowOptions = 56, ArgMinOptions = 57,
    FakeQuantOptions = 58, PackOptions = 59, LogicalOrOptions = 60, OneHotOptions = 61,
    LogicalAndOptions = 62, LogicalNotOptions = 63, UnpackOptions = 64, FloorDivOptions = 65,
    SquareOptions = 66, ZerosLikeOptions = 67, FillOptions = 68,
    BidirectionalSequenceLSTMOptions = 69, BidirectionalSequenceRNNOptions = 70,
    UnidirectionalSequenceLSTMOptions = 71, FloorModOptions = 72, RangeOptions = 73,
    ResizeNearestNeighborOptions = 74, LeakyReluOptions = 75, SquaredDifferenceOptions = 76,
    MirrorPadOptions = 77, AbsOptions = 78, SplitVOptions = 79, UniqueOptions = 80,
    ReverseV2Options = 81, AddNOptions = 82, GatherNdOptions = 83, CosOptions = 84,
    WhereOptions = 85, RankOptions = 86, ReverseSequenceOptions = 87, MatrixDiagOptions = 88,
    QuantizeOptions = 89, MatrixSetDiagOptions = 90, HardSwishOptions = 91, IfOptions = 92,
    WhileOptions = 93, DepthToSpaceOptions = 94, NonMaxSuppressionV4Options = 95,
    NonMaxSuppressionV5Options = 96, ScatterNdOptions = 97, SelectV2Options = 98,
    DensifyOptions = 99, SegmentSumOptions = 100, BatchMatMulOptions = 101, CumsumOptions = 102,
    CallOnceOptions = 103, BroadcastToOptions = 104, Rfft2dOptions = 105, Conv3DOptions = 106,
    HashtableOptions = 107, HashtableFindOptions = 108, HashtableImportOptions = 109,
    HashtableSizeOptions = 110, VarHandleOptions = 111, ReadVariableOptions = 112,
    AssignVariableOptions = 113, RandomOptions = 114, BucketizeOptions = 115, GeluOptions = 116,
    DynamicUpdateSliceOptions = 117, UnsortedSegmentProdOptions = 118,
    UnsortedSegmentMaxOptions = 119, UnsortedSegmentMinOptions = 120,
    UnsortedSegmentSumOptions = 121, ATan2Options = 122, SignOptions = 123, BitcastOptions = 124,
    BitwiseXorOptions = 125, RightShiftOptions = 126,
} }
union! { BuiltinOptions2 {
    StablehloConcatenateOptions = 1, StablehloBroadcastInDimOptions = 2, StablehloSliceOptions = 3,
    StablehloConvolutionOptions = 4, StablehloCustomCallOptions = 5, StablehloReduceOptions = 6,
    StablehloScatterOptions = 7, StablehloCompareOptions = 8, StablehloDynamicSliceOptions = 9,
    StablehloPadOptions = 10, StablehloIotaOptions = 11, StablehloDotGeneralOptions = 12,
    StablehloReduceWindowOptions = 13, StablehloSortOptions = 14, StablehloWhileOptions = 15,
    StablehloGatherOptions = 16, StablehloTransposeOptions = 17, DilateOptions = 18,
    StablehloRngBitGeneratorOptions = 19, ReduceWindowOptions = 20, StableHLOCompositeOptions = 21,
    StablehloShiftLeftOptions = 22, StablehloCaseOptions = 23,
} }
enumeration! { StablehloPrecisionConfig: u32 { DEFAULT = 0, HIGH = 1, HIGHEST = 2 } }
enumeration! { StablehloComparisonDirection: u32 {
    STABLEHLO_COMPARISON_DIRECTION_EQ = 0, STABLEHLO_COMPARISON_DIRECTION_NE = 1,
    STABLEHLO_COMPARISON_DIRECTION_GE = 2, STABLEHLO_COMPARISON_DIRECTION_GT = 3,
    STABLEHLO_COMPARISON_DIRECTION_LE = 4, STABLEHLO_COMPARISON_DIRECTION_LT = 5,
} }
enumeration! { StablehloComparisonType: u32 {
    STABLEHLO_COMPARISON_TYPE_NOTYPE = 0, STABLEHLO_COMPARISON_TYPE_FLOAT = 1,
    STABLEHLO_COMPARISON_TYPE_FLOAT_TOTAL_ORDER = 2, STABLEHLO_COMPARISON_TYPE_SIGNED = 3,
    STABLEHLO_COMPARISON_TYPE_UNSIGNED = 4,
} }
enumeration! { RngAlgorithm: i8 { DEFAULT = 0, PHILOX = 1, THREEFRY = 2 } }
enumeration! { Padding: i8 { SAME = 0, VALID = 1 } }
enumeration! { ActivationFunctionType: i8 {
    NONE = 0, RELU = 1, RELU_N1_TO_1 = 2, RELU6 = 3, TANH = 4, SIGN_BIT = 5,
} }
enumeration! { LSHProjectionType: i8 { UNKNOWN = 0, SPARSE = 1, DENSE = 2 } }
enumeration! { FullyConnectedOptionsWeightsFormat: i8 { DEFAULT = 0, SHUFFLED4X16INT8 = 1 } }
enumeration! { LSTMKernelType: i8 { FULL = 0, BASIC = 1 } }
enumeration! { CombinerType: i8 { SUM = 0, MEAN = 1, SQRTN = 2 } }
enumeration! { MirrorPadMode: i8 { REFLECT = 0, SYMMETRIC = 1 } }
enumeration! { ReduceWindowFunction: i32 {
    UNSUPPORTED = 0, ADD = 1, MUL = 2, MINIMUM = 3, MAXIMUM = 4, ALL = 5, ANY = 6,
} }
enumeration! { CustomOptionsFormat: i8 { FLEXBUFFERS = 0 } }
table! { CustomQuantization { 0 custom: &'a [u8] } }
table! { BlockwiseQuantization {
    0 scales: i32, 1 zero_points: i32, 2 block_size: i32, 3 block_shape: Vector<'a, i32>,
} }
table! { MultiAxisQuantization {
    0 scales: i32, 1 zero_points: i32, 2 block_size: i32, 3 quantized_dimensions: Vector<'a, i32>,
} }
table! { QuantizationParameters {
    0 min: Vector<'a, f32>, 1 max: Vector<'a, f32>, 2 scale: Vector<'a, f32>,
    3 zero_point: Vector<'a, i64>, 4 details_type: QuantizationDetails, 6 quantized_dimension: i32,
} unions { 5 details: QuantizationDetails } }
table! { Int32Vector { 0 values: Vector<'a, i32> } }
table! { Uint16Vector { 0 values: Vector<'a, u16> } }
table! { Uint8Vector { 0 values: &'a [u8] } }
table! { DimensionMetadata {
    0 format: DimensionType, 1 dense_size: i32, 2 array_segments_type: SparseIndexVector,
    4 array_indices_type: SparseIndexVector,
} unions { 3 array_segments: SparseIndexVector, 5 array_indices: SparseIndexVector } }
table! { SparsityParameters {
    0 traversal_order: Vector<'a, i32>, 1 block_map: Vector<'a, i32>,
    2 dim_metadata: Vector<'a, DimensionMetadata<'a>>,
} }
table! { VariantSubType { 0 shape: Vector<'a, i32>, 1 r#type: TensorType, 2 has_rank: bool } }
table! { Tensor {
    0 shape: Vector<'a, i32>, 1 r#type: TensorType, 2 buffer: u32, 3 name: &'a str,
    4 quantization: Option<QuantizationParameters<'a>>, 5 is_variable: bool,
    6 sparsity: Option<SparsityParameters<'a>>, 7 shape_signature: Vector<'a, i32>,
    8 has_rank: bool, 9 variant_tensors: Vector<'a, VariantSubType<'a>>, 10 external_buffer: u32,
} }
table! { StablehloGatherOptions {
    0 offset_dims: Vector<'a, i64>, 1 collapsed_slice_dims: Vector<'a, i64>,
    2 start_index_map: Vector<'a, i64>, 3 index_vector_dim: i64, 4 slice_sizes: Vector<'a, i64>,
    5 indices_are_sorted: bool,
} }
table! { StablehloTransposeOptions { 0 permutation: Vector<'a, i64> } }
table! { StablehloDotGeneralOptions {
    0 lhs_batching_dimensions: Vector<'a, i64>, 1 rhs_batching_dimensions: Vector<'a, i64>,
    2 lhs_contracting_dimensions: Vector<'a, i64>, 3 rhs_contracting_dimensions: Vector<'a, i64>,
    4 precision_config: Vector<'a, StablehloPrecisionConfig>,
} }
table! { StablehloReduceWindowOptions {
    0 window_dimensions: Vector<'a, i64>, 1 window_strides: Vector<'a, i64>,
    2 base_dilations: Vector<'a, i64>, 3 window_dilations: Vector<'a, i64>,
    4 padding: Vector<'a, i64>, 5 body_subgraph_index: i32,
} }
table! { StablehloWhileOptions { 0 cond_subgraph_index: i32, 1 body_subgraph_index: i32 } }
table! { StablehloSortOptions {
    0 dimension: i64, 1 is_stable: bool, 2 comparator_subgraph_index: i32,
} }
table! { StablehloConcatenateOptions { 0 dimension: i64 } }
table! { StablehloBroadcastInDimOptions { 0 broadcast_dimensions: Vector<'a, i64> } }
table! { StablehloCompareOptions {
    0 comparison_direction: StablehloComparisonDirection, 1 compare_type: StablehloComparisonType,
} }
table! { StablehloDynamicSliceOptions { 0 slice_sizes: Vector<'a, i64> } }
table! { StablehloPadOptions {
    0 edge_padding_low: Vector<'a, i64>, 1 edge_padding_high: Vector<'a, i64>,
    2 interior_padding: Vector<'a, i64>,
} }
table! { StablehloIotaOptions { 0 iota_dimension: i64 } }
table! { StablehloCustomCallOptions {
    0 call_target_name: &'a str, 1 has_side_effect: bool, 2 backend_config: &'a str,
    3 api_version: i32, 4 called_computations: Vector<'a, i32>, 5 custom_attributes: &'a [u8],
} }
table! { StablehloReduceOptions { 0 dimensions: Vector<'a, i64>, 1 body_subgraph_index: i32 } }
table! { StablehloSliceOptions {
    0 start_indices: Vector<'a, i64>, 1 limit_indices: Vector<'a, i64>, 2 strides: Vector<'a, i64>,
} }
table! { StablehloConvolutionOptions {
    0 window_strides: Vector<'a, i64>, 1 padding: Vector<'a, i64>, 2 lhs_dilation: Vector<'a, i64>,
    3 rhs_dilation: Vector<'a, i64>, 4 window_reversal: Vector<'a, bool>,
    5 input_batch_dimension: i64, 6 input_feature_dimension: i64,
    7 input_spatial_dimensions: Vector<'a, i64>, 8 kernel_input_feature_dimension: i64,
    9 kernel_output_feature_dimension: i64, 10 kernel_spatial_dimensions: Vector<'a, i64>,
    11 output_batch_dimension: i64, 12 output_feature_dimension: i64,
    13 output_spatial_dimensions: Vector<'a, i64>, 14 feature_group_count: i64,
    15 batch_group_count: i64, 16 precision_config: Vector<'a, StablehloPrecisionConfig>,
} }
table! { StablehloScatterOptions {
    0 indices_are_sorted: bool, 1 update_window_dims: Vector<'a, i64>,
    2 inserted_window_dims: Vector<'a, i64>, 3 scatter_dims_to_operand_dims: Vector<'a, i64>,
    4 index_vector_dim: i64, 5 unique_indices: bool, 6 update_computation_subgraph_index: i32,
} }
table! { StablehloCaseOptions { 0 branch_subgraph_indices: Vector<'a, i32> } }
table! { StablehloRngBitGeneratorOptions { 0 algorithm: RngAlgorithm } }
table! { Conv2DOptions {
    0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32,
    3 fused_activation_function: ActivationFunctionType, 4 dilation_w_factor: i32 = 1,
    5 dilation_h_factor: i32 = 1, 6 quantized_bias_type: TensorType,
} }
table! { Conv3DOptions {
    0 padding: Padding, 1 stride_d: i32, 2 stride_w: i32, 3 stride_h: i32,
    4 fused_activation_function: ActivationFunctionType, 5 dilation_d_factor: i32 = 1,
    6 dilation_w_factor: i32 = 1, 7 dilation_h_factor: i32 = 1,
} }
table! { Pool2DOptions {
    0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 filter_width: i32, 4 filter_height: i32,
    5 fused_activation_function: ActivationFunctionType,
} }
table! { DepthwiseConv2DOptions {
    0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32, 3 depth_multiplier: i32,
    4 fused_activation_function: ActivationFunctionType, 5 dilation_w_factor: i32 = 1,
    6 dilation_h_factor: i32 = 1,
} }
table! { ConcatEmbeddingsOptions {
    0 num_channels: i32, 1 num_columns_per_channel: Vector<'a, i32>,
    2 embedding_dim_per_channel: Vector<'a, i32>,
} }
table! { LSHProjectionOptions { 0 r#type: LSHProjectionType } }
table! { SVDFOptions {
    0 rank: i32, 1 fused_activation_function: ActivationFunctionType,
    2 asymmetric_quantize_inputs: bool,
} }
table! { RNNOptions {
    0 fused_activation_function: ActivationFunctionType, 1 asymmetric_quantize_inputs: bool,
} }
table! { SequenceRNNOptions {
    0 time_major: bool, 1 fused_activation_function: ActivationFunctionType,
    2 asymmetric_quantize_inputs: bool,
} }
table! { BidirectionalSequenceRNNOptions {
    0 time_major: bool, 1 fused_activation_function: ActivationFunctionType, 2 merge_outputs: bool,
    3 asymmetric_quantize_inputs: bool,
} }
table! { FullyConnectedOptions {
    0 fused_activation_function: ActivationFunctionType,
    1 weights_format: FullyConnectedOptionsWeightsFormat, 2 keep_num_dims: bool,
    3 asymmetric_quantize_inputs: bool, 4 quantized_bias_type: TensorType, 5 quant_spec: &'a [u8],
} }
table! { SoftmaxOptions { 0 beta: f32 } }
table! { ConcatenationOptions { 0 axis: i32, 1 fused_activation_function: ActivationFunctionType } }
table! { AddOptions {
    0 fused_activation_function: ActivationFunctionType, 1 pot_scale_int16: bool = true,
} }
table! { MulOptions { 0 fused_activation_function: ActivationFunctionType } }
table! { L2NormOptions { 0 fused_activation_function: ActivationFunctionType } }
table! { LocalResponseNormalizationOptions {
    0 radius: i32, 1 bias: f32, 2 alpha: f32, 3 beta: f32,
} }
table! { LSTMOptions {
    0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 2 proj_clip: f32,
    3 kernel_type: LSTMKernelType, 4 asymmetric_quantize_inputs: bool,
} }
table! { UnidirectionalSequenceLSTMOptions {
    0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 2 proj_clip: f32,
    3 time_major: bool, 4 asymmetric_quantize_inputs: bool, 5 diagonal_recurrent_tensors: bool,
} }
table! { BidirectionalSequenceLSTMOptions {
    0 fused_activation_function: ActivationFunctionType, 1 cell_clip: f32, 2 proj_clip: f32,
    3 merge_outputs: bool, 4 time_major: bool = true, 5 asymmetric_quantize_inputs: bool,
} }
table! { ResizeBilinearOptions { 2 align_corners: bool, 3 half_pixel_centers: bool } }
table! { ResizeNearestNeighborOptions { 0 align_corners: bool, 1 half_pixel_centers: bool } }
table! { CallOptions { 0 subgraph: u32 } }
table! { PadOptions { } }
table! { PadV2Options { } }
table! { ReshapeOptions { 0 new_shape: Vector<'a, i32> } }
table! { SpaceToBatchNDOptions { } }
table! { BatchToSpaceNDOptions { } }
table! { SkipGramOptions { 0 ngram_size: i32, 1 max_skip_size: i32, 2 include_all_ngrams: bool } }
table! { SpaceToDepthOptions { 0 block_size: i32 } }
table! { DepthToSpaceOptions { 0 block_size: i32 } }
table! { SubOptions {
    0 fused_activation_function: ActivationFunctionType, 1 pot_scale_int16: bool = true,
} }
table! { DivOptions { 0 fused_activation_function: ActivationFunctionType } }
table! { TopKV2Options { } }
table! { EmbeddingLookupSparseOptions { 0 combiner: CombinerType } }
table! { GatherOptions { 0 axis: i32, 1 batch_dims: i32 } }
table! { TransposeOptions { } }
table! { ExpOptions { } }
table! { CosOptions { } }
table! { ReducerOptions { 0 keep_dims: bool } }
table! { SqueezeOptions { 0 squeeze_dims: Vector<'a, i32> } }
table! { SplitOptions { 0 num_splits: i32 } }
table! { SplitVOptions { 0 num_splits: i32 } }
table! { StridedSliceOptions {
    0 begin_mask: i32, 1 end_mask: i32, 2 ellipsis_mask: i32, 3 new_axis_mask: i32,
    4 shrink_axis_mask: i32, 5 offset: bool,
} }
table! { LogSoftmaxOptions { } }
table! { CastOptions { 0 in_data_type: TensorType, 1 out_data_type: TensorType } }
table! { DequantizeOptions { } }
table! { MaximumMinimumOptions { } }
table! { TileOptions { } }
table! { ArgMaxOptions { 0 output_type: TensorType } }
table! { ArgMinOptions { 0 output_type: TensorType } }
table! { GreaterOptions { } }
table! { GreaterEqualOptions { } }
table! { LessOptions { } }
table! { LessEqualOptions { } }
table! { NegOptions { } }
table! { SelectOptions { } }
table! { SliceOptions { } }
table! { TransposeConvOptions {
    0 padding: Padding, 1 stride_w: i32, 2 stride_h: i32,
    3 fused_activation_function: ActivationFunctionType, 4 quantized_bias_type: TensorType,
} }
table! { ExpandDimsOptions { } }
table! { SparseToDenseOptions { 0 validate_indices: bool } }
table! { EqualOptions { } }
table! { NotEqualOptions { } }
table! { ShapeOptions { 0 out_type: TensorType } }
table! { RankOptions { } }
table! { PowOptions { } }
table! { FakeQuantOptions { 0 min: f32, 1 max: f32, 2 num_bits: i32, 3 narrow_range: bool } }
table! { PackOptions { 0 values_count: i32, 1 axis: i32 } }
table! { LogicalOrOptions { } }
table! { OneHotOptions { 0 axis: i32 } }
table! { AbsOptions { } }
table! { HardSwishOptions { } }
table! { LogicalAndOptions { } }
table! { LogicalNotOptions { } }
table! { UnpackOptions { 0 num: i32, 1 axis: i32 } }
table! { FloorDivOptions { } }
table! { SquareOptions { } }
table! { ZerosLikeOptions { } }
table! { FillOptions { } }
table! { FloorModOptions { } }
table! { RangeOptions { } }
table! { LeakyReluOptions { 0 alpha: f32 } }
table! { SquaredDifferenceOptions { } }
table! { MirrorPadOptions { 0 mode: MirrorPadMode } }
table! { UniqueOptions { 0 idx_out_type: TensorType = TensorType(2) } }
table! { ReverseV2Options { } }
table! { AddNOptions { } }
table! { GatherNdOptions { } }
table! { WhereOptions { } }
table! { ReverseSequenceOptions { 0 seq_dim: i32, 1 batch_dim: i32 } }
table! { MatrixDiagOptions { } }
table! { QuantizeOptions { } }
table! { MatrixSetDiagOptions { } }
table! { IfOptions { 0 then_subgraph_index: i32, 1 else_subgraph_index: i32 } }
table! { CallOnceOptions { 0 init_subgraph_index: i32 } }
table! { WhileOptions { 0 cond_subgraph_index: i32, 1 body_subgraph_index: i32 } }
table! { NonMaxSuppressionV4Options { } }
table! { NonMaxSuppressionV5Options { } }
table! { ScatterNdOptions { } }
table! { SelectV2Options { } }
table! { DensifyOptions { } }
table! { SegmentSumOptions { } }
table! { BatchMatMulOptions { 0 adj_x: bool, 1 adj_y: bool, 2 asymmetric_quantize_inputs: bool } }
table! { CumsumOptions { 0 exclusive: bool, 1 reverse: bool } }
table! { BroadcastToOptions { } }
table! { Rfft2dOptions { } }
table! { HashtableOptions { 0 table_id: i32, 1 key_dtype: TensorType, 2 value_dtype: TensorType } }
table! { HashtableFindOptions { } }
table! { HashtableImportOptions { } }
table! { HashtableSizeOptions { } }
table! { VarHandleOptions { 0 container: &'a str, 1 shared_name: &'a str } }
table! { ReadVariableOptions { } }
table! { AssignVariableOptions { } }
table! { RandomOptions { 0 seed: i64, 1 seed2: i64 } }
table! { BucketizeOptions { 0 boundaries: Vector<'a, f32> } }
table! { GeluOptions { 0 approximate: bool } }
table! { DynamicUpdateSliceOptions { } }
table! { UnsortedSegmentProdOptions { } }
table! { UnsortedSegmentMaxOptions { } }
table! { UnsortedSegmentSumOptions { } }
table! { ATan2Options { } }
table! { UnsortedSegmentMinOptions { } }
table! { SignOptions { } }
table! { BitcastOptions { } }
table! { BitwiseXorOptions { } }
table! { RightShiftOptions { } }
table! { DilateOptions { } }
table! { ReduceWindowOptions { 0 reduce_function: ReduceWindowFunction } }
table! { OperatorCode {
    0 deprecated_builtin_code: i8, 1 custom_code: &'a str, 2 version: i32 = 1,
    3 builtin_code: BuiltinOperator,
} }
table! { StableHLOCompositeOptions {
    0 name: &'a str, 1 decomposition_subgraph_index: i32, 2 composite_attributes: &'a [u8],
    3 composite_attributes_format: CustomOptionsFormat, 4 version: i32,
} }
table! { StablehloShiftLeftOptions { } }
table! { Operator {
    0 opcode_index: u32, 1 inputs: Vector<'a, i32>, 2 outputs: Vector<'a, i32>,
    3 builtin_options_type: BuiltinOptions, 5 custom_options: &'a [u8],
    6 custom_options_format: CustomOptionsFormat, 7 mutating_variable_inputs: Vector<'a, bool>,
    8 intermediates: Vector<'a, i32>, 9 large_custom_options_offset: u64,
    10 large_custom_options_size: u64, 11 builtin_options_2_type: BuiltinOptions2,
    13 debug_metadata_index: i32 = -1,
} unions { 4 builtin_options: BuiltinOptions, 12 builtin_options_2: BuiltinOptions2 } }
table! { SubGraph {
    0 tensors: Vector<'a, Tensor<'a>>, 1 inputs: Vector<'a, i32>, 2 outputs: Vector<'a, i32>,
    3 operators: Vector<'a, Operator<'a>>, 4 name: &'a str, 5 debug_metadata_index: i32 = -1,
} }
table! { Buffer { 0 data: &'a [u8], 1 offset: u64, 2 size: u64 } }
table! { ExternalBufferGroup { 0 name: &'a str } }
table! { ExternalBuffer {
    0 id: u32, 1 group: u32, 2 offset: u64, 3 length: u64, 4 packing: &'a str,
} }
table! { Metadata { 0 name: &'a str, 1 buffer: u32 } }
table! { TensorMap { 0 name: &'a str, 1 tensor_index: u32 } }
table! { SignatureDef {
    0 inputs: Vector<'a, TensorMap<'a>>, 1 outputs: Vector<'a, TensorMap<'a>>,
    2 signature_key: &'a str, 4 subgraph_index: u32,
} }
table! { Model {
    0 version: u32, 1 operator_codes: Vector<'a, OperatorCode<'a>>,
    2 subgraphs: Vector<'a, SubGraph<'a>>, 3 description: &'a str,
    4 buffers: Vector<'a, Buffer<'a>>, 5 metadata_buffer: Vector<'a, i32>,
    6 metadata: Vector<'a, Metadata<'a>>, 7 signature_defs: Vector<'a, SignatureDef<'a>>,
    8 external_buffer_groups: Vector<'a, ExternalBufferGroup<'a>>,
    9 external_buffers: Vector<'a, ExternalBuffer<'a>>,
} }
