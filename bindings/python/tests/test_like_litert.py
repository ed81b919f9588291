"""Makes the same calls, right and wrong, on LiteRT's class and on ours.

Each scenario yields calls. Their results, or the types of their exceptions, must be the same.
"""

import inspect
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import interpreter as litert
from flexlite import interpreter as flexlite

CNN = "tests/models/small_int8_cnn.tflite"
SIGNATURES = "tests/data/signatures.tflite"
CORPUS = Path(__file__).parents[4] / "shared/corpus/public"
SCENARIOS = []


def scenario(function):
    SCENARIOS.append(function)
    return function


def reference(module, path, **options):
    resolver = module.OpResolverType.BUILTIN_REF
    return module.Interpreter(str(path), experimental_op_resolver_type=resolver, **options)


def noise(details):
    values = np.random.default_rng(details["index"]).integers(-100, 100, details["shape"])
    return values.astype(details["dtype"])


def plain(value):
    """A form that is equal only for equal types, shapes, orders and values."""
    if isinstance(value, np.ndarray | np.generic):
        return type(value), value.dtype, value.shape, value.tolist()
    if isinstance(value, dict):
        return [(key, plain(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), [plain(item) for item in value]
    return type(value), value


def outcomes(calls):
    for call in calls:
        try:
            result = plain(call())
        except Exception as error:
            result = type(error)
        yield call.__code__.co_firstlineno, result


def assert_alike(calls, *arguments):
    theirs, ours = (list(outcomes(calls(module, *arguments))) for module in (litert, flexlite))
    assert len(theirs) == len(ours) > 0
    assert [(a, b) for a, b in zip(theirs, ours, strict=True) if a != b] == []


@scenario
def opening(module):
    def inputs(*arguments, **options):
        return module.Interpreter(*arguments, **options).get_input_details()

    content = Path(CNN).read_bytes()
    yield lambda: inputs(CNN)
    yield lambda: inputs(model_path=Path(CNN), num_threads=2)
    yield lambda: inputs(None, content, [], 1)
    yield lambda: inputs()
    yield lambda: inputs(CNN, content)
    yield lambda: inputs("missing.tflite")
    yield lambda: inputs("tests")
    yield lambda: inputs("README.md")
    yield lambda: inputs(7)
    yield lambda: inputs(model_content=content[:500])
    yield lambda: inputs(model_content=b"")
    yield lambda: inputs(model_content="text")
    yield lambda: inputs(CNN, num_threads=0)
    yield lambda: inputs(CNN, num_threads=-1)
    yield lambda: inputs(CNN, num_threads=1.5)
    yield lambda: inputs(CNN, experimental_op_resolver_type=2)
    yield lambda: inputs(CNN, unknown=1)
    yield lambda: module.InterpreterWithCustomOps(model_path=CNN).num_subgraphs()
    yield lambda: [(member.name, member.value) for member in module.OpResolverType]


@scenario
def an_unknown_op(module):
    it = module.Interpreter("tests/models/keep_above.tflite")
    yield lambda: it.get_input_details()
    yield lambda: it._get_ops_details()
    yield lambda: it.allocate_tensors()
    yield lambda: it.invoke()


@scenario
def setting_and_getting(module):
    it = reference(module, CNN)
    (given,), (result,) = it.get_input_details(), it.get_output_details()
    first, last, value = given["index"], result["index"], noise(given)
    yield lambda: it.invoke()
    yield lambda: it.set_tensor(first, value)
    yield lambda: it.get_tensor(first)
    yield lambda: it.get_tensor(last)
    yield lambda: it.tensor(first)()
    yield lambda: it.allocate_tensors()
    for wrong in (value[0], value[..., :0], value.astype("u1"), value.astype("f4"), value.tolist()):
        yield lambda wrong=wrong: it.set_tensor(first, wrong)
    for wrong in (None, "text", 3, [[1], [2, 3]], {}):
        yield lambda wrong=wrong: it.set_tensor(first, wrong)
    for index in (-1, 9999, "0", 0.5, None):
        yield lambda index=index: it.set_tensor(index, value)
        yield lambda index=index: it.get_tensor(index)
        yield lambda index=index: it.tensor(index)()
    yield lambda: it.get_tensor(last, 1)
    yield lambda: it.get_tensor(last, -1)
    yield lambda: it.get_tensor_details(1)
    yield lambda: it.get_tensor_details(-1)
    for layout in (value, np.asfortranarray(value), value[:, ::-1], list(value)):
        yield lambda layout=layout: it.set_tensor(tensor_index=np.int64(first), value=layout)
        yield lambda: it.get_tensor(first)
        yield lambda: it.invoke()
        yield lambda: it.get_tensor(tensor_index=last, subgraph_index=0)
    yield lambda: it.allocate_tensors()
    yield lambda: it.get_tensor(last)
    yield lambda: (it.get_tensor(last).flags.writeable, it.get_tensor(last).flags.owndata)


@scenario
def views(module):
    it = reference(module, CNN)
    it.allocate_tensors()
    (given,), (result,) = it.get_input_details(), it.get_output_details()
    first, last, value = it.tensor(given["index"]), it.tensor(result["index"]), noise(given)
    whole, part = first(), first()[0, 1]
    yield lambda: it.set_tensor(given["index"], value)
    yield lambda: part.fill(7)
    yield lambda: whole.copy()
    yield lambda: it.get_tensor(given["index"])
    whole = None
    yield lambda: it.invoke()
    yield lambda: it.allocate_tensors()
    yield lambda: it.resize_tensor_input(given["index"], [2, *value.shape[1:]])
    part = None
    yield lambda: it.invoke()
    yield lambda: last()
    kept, it, first, last = last(), None, None, None
    yield lambda: kept


@scenario
def resizing(module):
    it = reference(module, "tests/models/blocks_int8.tflite")
    given, last = it.get_input_details()[0], it.get_output_details()[0]["index"]
    first, shape = given["index"], [3, *given["shape"][1:]]
    it.allocate_tensors()
    yield lambda: it.resize_tensor_input(first, shape, strict=True)
    yield lambda: it.resize_tensor_input(first, given["shape"])
    yield lambda: it.invoke()
    for wrong in ([shape], 3, "abc", None):
        yield lambda wrong=wrong: it.resize_tensor_input(first, wrong)
    yield lambda: it.resize_tensor_input(9999, shape)
    yield lambda: it.resize_tensor_input(-1, shape)
    yield lambda: it.resize_tensor_input(first, [1, 2, 3])
    yield lambda: it.allocate_tensors()
    yield lambda: it.invoke()
    yield lambda: it.resize_tensor_input(input_index=first, tensor_size=tuple(shape))
    yield lambda: it.get_input_details()
    yield lambda: it.invoke()
    yield lambda: it.set_tensor(first, noise(it.get_input_details()[0]))
    yield lambda: it.resize_tensor_input(last, [3, 1])
    yield lambda: it.allocate_tensors()
    yield lambda: it.get_output_details()
    yield lambda: it.set_tensor(first, noise(given))
    yield lambda: it.set_tensor(first, noise(it.get_input_details()[0]))
    yield lambda: it.invoke()
    yield lambda: it.get_tensor(last)


@scenario
def a_fault_in_a_loop(module):
    it = module.Interpreter("tests/models/sum_of_first.tflite")
    (count, values), (total,) = it.get_input_details(), it.get_output_details()
    yield lambda: it.resize_tensor_input(values["index"], [2], strict=True)
    yield lambda: it.allocate_tensors()
    yield lambda: it.get_input_details()
    yield lambda: it.set_tensor(values["index"], np.array([1, 2], "f4"))
    for turns in (2, 3, 1):
        it.set_tensor(count["index"], np.full(count["shape"], turns, "i4"))
        yield lambda: (it.invoke(), it.get_tensor(total["index"]))


@scenario
def state(module):
    it = reference(module, "tests/models/two_totals.tflite")
    it.allocate_tensors()
    (given,), results = it.get_input_details(), it.get_output_details()
    for turn in range(4):
        yield lambda: it.set_tensor(given["index"], noise(given))
        yield lambda: it.invoke()
        yield lambda: [it.get_tensor(result["index"]) for result in results]
        if turn == 1:
            yield lambda: it.reset_all_variables()


@scenario
def signatures(module):
    it = module.Interpreter(SIGNATURES)
    yield lambda: it.get_signature_list()
    yield lambda: it._get_full_signature_list()
    yield lambda: it.num_subgraphs()
    yield lambda: it.get_signature_runner()
    yield lambda: it.get_signature_runner("add")
    yield lambda: it.get_signature_runner("")
    yield lambda: module.SignatureRunner()
    yield lambda: module.Interpreter("tests/models/spin.tflite").get_signature_runner()
    subtract, flatten, accumulate = map(
        it.get_signature_runner, ("subtract", "flatten", "accumulate")
    )
    row = np.arange(3, dtype="f4")
    yield lambda: flatten.get_input_details()
    yield lambda: subtract.get_input_details()
    yield lambda: subtract(left=row, right=row[:1] + 1)
    yield lambda: subtract.get_output_details()
    yield lambda: subtract(left=row)
    yield lambda: subtract(left=row, middle=row)
    yield lambda: subtract(row, row)
    yield lambda: subtract(left=row, right=row.astype("f8"))
    yield lambda: subtract(left=row, right=row[:2])
    yield lambda: subtract(left=row[1], right=row[2])
    yield lambda: subtract(left=row[:0], right=row[:0])
    yield lambda: subtract(right=row[::-1], left=row)
    for words in ([[1, 2]], [["é", ""]], [[b"a\0b", b"c"], [b"d", b"e"]]):
        yield lambda words=words: flatten(words=np.array(words))
        yield lambda words=words: flatten(words=np.array(words, object))
    # LiteRT forgets the shape_signature of strings once they are set.
    yield lambda: flatten.get_input_details()["words"]["shape"]
    for _ in range(3):
        yield lambda: accumulate(step=row[1:])


@pytest.mark.parametrize("calls", SCENARIOS)
def test_calls(calls):
    assert_alike(calls)


def every_tensor(module, path):
    it = reference(module, path, experimental_preserve_all_tensors=True)
    yield lambda: [it.get_tensor_details(index) for index in range(it.num_subgraphs())]
    yield lambda: it._get_ops_details()
    tensors = [it for it in it.get_tensor_details() if it["dtype"] in (np.int8, np.uint8, np.int32)]
    it.allocate_tensors()
    for given in it.get_input_details():
        it.set_tensor(given["index"], noise(given))
    it.invoke()
    used = {index for op in it._get_ops_details() for index in [*op["inputs"], *op["outputs"]]}
    for index in sorted(used & {details["index"] for details in tensors}):
        yield lambda index=index: it.get_tensor(index).tobytes()


NAMES = [
    "mlperf_kws_int8",
    "micro_keyword_svdf_int8",
    "mobilenet_v1_025_uint8",
    "mediapipe_face_sparse_f16",
]


@pytest.mark.parametrize("path", [CNN, *(CORPUS / name / "model.tflite" for name in NAMES)])
def test_details_weights_and_intermediates(path):
    assert_alike(every_tensor, path)


@pytest.mark.parametrize("name", ["Interpreter", "SignatureRunner"])
def test_every_public_method_takes_the_same_arguments(name):
    theirs, ours = getattr(litert, name), getattr(flexlite, name)
    for method, function in inspect.getmembers(theirs, inspect.isfunction):
        if method == "__init__" or not method.startswith("_"):
            needed = list(inspect.signature(function).parameters)
            assert (
                list(inspect.signature(getattr(ours, method)).parameters)[: len(needed)] == needed
            )
