"""Teaching numba the records and the primitives. Only the compiler imports this."""

import math
from collections.abc import Callable
from typing import Any, get_args, get_origin

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    infer_getattr,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    lower_setattr_generic,
    models,
    register_model,
    type_callable,
)

from sepset.native import lane_math, primitives
from sepset.native.datatypes import Bound, Floats, Ints, is_record, is_registers, slot_types
from sepset.native.primitives import LANES

_INDEX = ir.IntType(32)
_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(ir.DoubleType(), LANES)


class RecordType(types.Type):
    """A record passed as the address of its slots, which compiles far quicker than by value."""

    def __init__(self, record: type) -> None:
        self.fields = record.__annotations__
        self.changes = is_registers(record)
        super().__init__(f"{record.__module__}.{record.__name__}")


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(RecordType)
class _RecordModel(models.PrimitiveModel):
    def __init__(self, manager: Any, record: RecordType) -> None:
        super().__init__(manager, record, _WORD.as_pointer())


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: LanesType) -> None:
        super().__init__(manager, lanes, _VECTOR)


def numba_type(annotation: Any) -> types.Type:
    if is_record(annotation) or is_registers(annotation):
        return RecordType(annotation)
    if get_origin(annotation) is tuple:
        return types.Tuple([numba_type(kind) for kind in get_args(annotation)])
    if annotation == primitives.Lanes:
        return LanesType()
    return {
        None: types.none,
        bool: types.boolean,
        int: types.int64,
        float: types.float64,
        Ints: types.CPointer(types.int64),
        Bound: types.CPointer(types.int64),
        Floats: types.CPointer(types.float64),
    }[annotation]


def _field_address(builder: Any, slots: Any, fields: dict[str, Any], name: str) -> Any:
    earlier = list(fields.values())[: list(fields).index(name)]
    return builder.gep(slots, [_WORD(sum(len(slot_types(kind)) for kind in earlier))])


def _read_field(context: Any, builder: Any, slots: Any, fields: dict[str, Any], name: str) -> Any:
    address = _field_address(builder, slots, fields, name)
    if is_record(fields[name]):
        return address
    stored = _WORD if fields[name] is bool else context.get_value_type(numba_type(fields[name]))
    value = builder.load(builder.bitcast(address, stored.as_pointer()))
    value.set_metadata("invariant.load", builder.module.add_metadata([]))
    return builder.trunc(value, ir.IntType(1)) if fields[name] is bool else value


@infer_getattr
class _RecordFields(AttributeTemplate):
    key = RecordType

    def generic_resolve(self, record: RecordType, name: str) -> Any:  # type: ignore[override]
        return numba_type(record.fields[name])


@lower_getattr_generic(RecordType)
def _lower_field(context: Any, builder: Any, record: RecordType, slots: Any, name: str) -> Any:
    if record.changes:
        return builder.load(_field_address(builder, slots, record.fields, name))
    return _read_field(context, builder, slots, record.fields, name)


@lower_setattr_generic(RecordType)
def _lower_assignment(context: Any, builder: Any, signature: Any, args: Any, name: str) -> None:
    record, kind = signature.args
    value = context.cast(builder, args[1], kind, types.int64)
    builder.store(value, _field_address(builder, args[0], record.fields, name))


def frame_reader(parameters: dict[str, Any]) -> Any:
    """An intrinsic that turns a call's frame into its arguments."""
    arguments = types.Tuple([numba_type(kind) for kind in parameters.values()])

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [_read_field(context, builder, args[0], parameters, name) for name in parameters]
        return context.make_tuple(builder, arguments, values)

    return intrinsic(lambda _, frame: (arguments(frame), generate))


def _lowers(primitive: Callable[..., Any]) -> Callable[[Callable[..., Any]], None]:
    *parameters, result = map(numba_type, primitive.__annotations__.values())
    signature = result(*parameters)

    def typer(*args: Any) -> Any:
        return signature

    typer.__wrapped__ = primitive  # type: ignore[attr-defined]  # numba reads its parameters

    def register(generate: Callable[..., Any]) -> None:
        type_callable(primitive)(lambda _: typer)
        lower_builtin(primitive, *parameters)(lambda _, builder, __, args: generate(builder, *args))

    return register


def _call(builder: Any, name: str, result: Any, *args: Any, **flags: Any) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args, **flags)


def _broadcast(builder: Any, value: Any) -> Any:
    blank = ir.VectorType(value.type, LANES)(ir.Undefined)
    first = builder.insert_element(blank, value, _INDEX(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INDEX, LANES)([0] * LANES))


def _are_first(builder: Any, count: Any) -> Any:
    lanes = ir.VectorType(_WORD, LANES)(list(range(LANES)))
    return builder.icmp_signed("<", lanes, _broadcast(builder, count))


def _window(builder: Any, values: Any, start: Any, count: Any) -> tuple[Any, Any, Any]:
    """The address, alignment and mask of a masked load or store."""
    address = builder.bitcast(builder.gep(values, [start]), _VECTOR.as_pointer())
    return address, _INDEX(8), _are_first(builder, count)


@_lowers(primitives.load)
def _load(builder: Any, values: Any, start: Any, count: Any) -> Any:
    window = _window(builder, values, start, count)
    return _call(builder, f"llvm.masked.load.v{LANES}f64.p0", _VECTOR, *window, _VECTOR(None))


@_lowers(primitives.store)
def _store(builder: Any, values: Any, start: Any, count: Any, lanes: Any) -> None:
    window = _window(builder, values, start, count)
    _call(builder, f"llvm.masked.store.v{LANES}f64.p0", ir.VoidType(), lanes, *window)


@_lowers(primitives.first_lanes)
def _first_lanes(builder: Any, lanes: Any, count: Any, otherwise: Any) -> Any:
    return builder.select(_are_first(builder, count), lanes, _broadcast(builder, otherwise))


@_lowers(primitives.sum_of)
def _sum_of(builder: Any, lanes: Any) -> Any:
    name, zero = f"llvm.vector.reduce.fadd.v{LANES}f64", ir.DoubleType()(-0.0)
    return _call(builder, name, zero.type, zero, lanes, fastmath=["reassoc"])


@_lowers(primitives.largest_of)
def _largest_of(builder: Any, lanes: Any) -> Any:
    name = f"llvm.vector.reduce.fmax.v{LANES}f64"
    return _call(builder, name, ir.DoubleType(), lanes, fastmath=["nnan", "nsz"])


@_lowers(primitives.unless_infinite)
def _unless_infinite(builder: Any, lanes: Any, otherwise: Any) -> Any:
    infinity = _VECTOR([math.inf] * LANES)
    return builder.select(builder.fcmp_ordered("<", lanes, infinity), lanes, otherwise)


@_lowers(primitives.unless_zero)
def _unless_zero(builder: Any, lanes: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("==", lanes, _VECTOR(None)), otherwise, lanes)


@_lowers(primitives.atomic_read)
def _atomic_read(builder: Any, words: Any, at: Any) -> Any:
    return builder.load_atomic(builder.gep(words, [at]), "acquire", align=8)


@_lowers(primitives.atomic_write)
def _atomic_write(builder: Any, words: Any, at: Any, value: Any) -> None:
    builder.store_atomic(value, builder.gep(words, [at]), "release", align=8)


@_lowers(primitives.atomic_add)
def _atomic_add(builder: Any, words: Any, at: Any, change: Any) -> Any:
    return builder.atomic_rmw("add", builder.gep(words, [at]), change, "acq_rel")


@_lowers(primitives.invoke)
def _invoke(builder: Any, call: Any) -> Any:
    entry, frame = (builder.load(builder.gep(call, [_WORD(word)])) for word in range(2))
    kind = ir.FunctionType(_WORD, [call.type])
    function = builder.inttoptr(entry, kind.as_pointer())
    return builder.call(function, [builder.inttoptr(frame, call.type)])


_lowers(primitives.spread)(_broadcast)
_lowers(primitives.times)(lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_lowers(primitives.plus)(lambda builder, a, b: builder.fadd(a, b, flags=["contract"]))
_lowers(primitives.minus)(lambda builder, a, b: builder.fsub(a, b))
_lowers(primitives.exp2_each)(lane_math.exp2)
_lowers(primitives.log2_each)(lane_math.log2)
_lowers(primitives.exponent_each)(lane_math.exponent)
_lowers(primitives.mantissa_each)(lane_math.mantissa)
_lowers(primitives.larger)(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
_lowers(primitives.count_bits)(lambda builder, word: builder.ctpop(word))
_lowers(primitives.wrapped_product)(lambda b, x, y: b.and_(b.mul(x, y), _WORD((1 << 63) - 1)))
_lowers(primitives.log2)(lambda builder, x: _call(builder, "llvm.log2.f64", x.type, x))
_lowers(primitives.exp2)(lambda builder, x: _call(builder, "llvm.exp2.f64", x.type, x))
