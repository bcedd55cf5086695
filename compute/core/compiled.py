"""The `kernel` decorator, which compiles a function with Numba, and LLVM intrinsics for kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.core.dispatcher import Dispatcher
from numba.extending import intrinsic

from compute.core.kernel_cache import KernelCache

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

ROW_BYTES = 64  # one cache line: 8 float64 values or 16 float32 values


def kernel(function: FunctionT) -> FunctionT:
    """Compile a function on its first call, and cache the machine code on disk if possible.

    The kernel releases the GIL, and the compiler may reorder and fuse its floating-point
    operations. NaN and infinity keep their meaning. The cached code is replaced when the
    kernel changes, or any kernel, intrinsic or constant that it uses.

    Args:
        function: A function that Numba can compile in nopython mode.
    """
    dispatcher = njit(nogil=True, fastmath={"contract", "reassoc"})(function)
    if isinstance(dispatcher, Dispatcher):  # NUMBA_DISABLE_JIT returns the plain function
        with suppress(RuntimeError):  # no cache directory is writable
            # `cache=True` would put Numba's own cache in this attribute.
            dispatcher._cache = KernelCache(dispatcher)  # type: ignore[attr-defined]
    return cast(FunctionT, dispatcher)


def _define_popcount(_typing_context: Any, _word: Any) -> Any:
    def generate_code(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.uint64), generate_code


# Inside a kernel, `popcount(word)` is the number of set bits in a 64-bit word.
popcount: Any = intrinsic(_define_popcount)


def _create_row_sum_intrinsic(*, accumulate: bool) -> Any:
    """Create an intrinsic that sums array rows with LLVM vector instructions.

    Numba does not vectorize a loop as short as one row, so the instructions are emitted directly.

    Args:
        accumulate: Whether the sum is added to the target rows, instead of replacing them.
    """

    def define_row_sum(
        _typing_context: Any, target: Any, target_rows: Any, source: Any, source_rows: Any
    ) -> Any:
        def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            lane_count = 8 * ROW_BYTES // target.dtype.bitwidth
            row_type = ir.VectorType(context.get_value_type(target.dtype), lane_count)

            def get_row_pointers(array_argument: int) -> list[Any]:
                """Point at the rows whose indices are in the argument that follows the array."""
                array_type = context.make_array(signature.args[array_argument])
                array = array_type(context, builder, arguments[array_argument])
                first_row = builder.bitcast(array.data, row_type.as_pointer())
                row_indices = cgutils.unpack_tuple(builder, arguments[array_argument + 1])
                return [builder.gep(first_row, [row_index]) for row_index in row_indices]

            terms = [builder.load(pointer, align=4) for pointer in get_row_pointers(2)]
            while len(terms) > 1:  # pairwise summation
                terms = [*terms[2:], builder.fadd(*terms[:2])]
            row_sum = terms[0]
            for pointer in get_row_pointers(0):
                previous = builder.load(pointer, align=4)
                updated = builder.fadd(previous, row_sum) if accumulate else row_sum
                builder.store(updated, pointer, align=4)

        return types.none(target, target_rows, source, source_rows), generate_code

    return intrinsic(define_row_sum)


# Inside a kernel, `add_rows(target, (i, ...), source, (j, ...))` sums the rows j of `source` and
# adds the sum to each row i of `target`. `set_rows` overwrites those rows with the sum instead.
# Both arrays must be contiguous, with rows of `ROW_BYTES` bytes.
add_rows = _create_row_sum_intrinsic(accumulate=True)
set_rows = _create_row_sum_intrinsic(accumulate=False)
