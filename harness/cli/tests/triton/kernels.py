"""Triton kernels for the tests. Compiling them needs no GPU.

`kernels.py FOLDER` writes one folder for each kernel and target. It has the PTX, the LLVM IR, a launch file with its
data, and in `expected/` what NumPy says the buffers must hold: exactly in NAME.bin, or nearly in NAME.f32.
"""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import triton
import triton.language as tl
from numpy.typing import NDArray
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource


@triton.jit
def softmax(x: tl.tensor, y: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.arange(0, BLOCK)
    start = tl.program_id(0) * columns
    row = tl.load(x + start + at, mask=at < columns, other=-float("inf"))
    weights = tl.exp(row - tl.max(row, axis=0))
    tl.store(y + start + at, weights / tl.sum(weights, axis=0), mask=at < columns)


@triton.jit
def scan(x: tl.tensor, y: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    carried = 0
    for start in range(0, count, BLOCK):
        at = start + tl.arange(0, BLOCK)
        values = tl.load(x + at, mask=at < count, other=0)
        tl.store(y + at, carried + tl.cumsum(values, axis=0), mask=at < count)
        carried += tl.sum(values, axis=0)


@triton.jit
def histogram(x: tl.tensor, y: tl.tensor, count: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    bins = tl.load(x + at, mask=at < count, other=0).to(tl.int32) >> 2
    tl.atomic_add(y + bins, 1, mask=at < count)


@triton.jit
def normalise(x: tl.tensor, y: tl.tensor, columns: tl.tensor, BLOCK: tl.constexpr) -> None:
    row = tl.program_id(0) * columns
    squares = tl.zeros([BLOCK], tl.float32)
    for start in tl.range(0, columns, BLOCK, num_stages=3):
        values = tl.load(x + row + start + tl.arange(0, BLOCK)).to(tl.float32)
        squares += values * values
    scale = tl.rsqrt(tl.sum(squares, axis=0) / columns)
    for start in range(0, columns, BLOCK):
        at = row + start + tl.arange(0, BLOCK)
        tl.store(y + at, tl.load(x + at).to(tl.float32) * scale)


@triton.jit
def sort(x: tl.tensor, y: tl.tensor, BLOCK: tl.constexpr) -> None:
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.sort(tl.load(x + at)))


@triton.jit
def double_tiles(x: tl.tensor_descriptor, y: tl.tensor_descriptor, BLOCK: tl.constexpr) -> None:
    corner = [tl.program_id(0) * BLOCK, tl.program_id(1) * BLOCK]
    y.store(corner, x.load(corner) * 2)


@dataclass
class Case:
    """A kernel that reads `x` and writes `y`, which starts as zeros."""

    kernel: Any
    x: NDArray[Any]
    y: NDArray[Any]
    grid: list[int]
    block: int
    numbers: dict[str, int] = field(default_factory=dict)
    takes_maps: bool = False


def cases(chip: int) -> Iterator[Case]:
    rng = np.random.default_rng(chip)
    x = rng.normal(0, 3, (7, 781)).astype(np.float32)
    weights = np.exp(x.astype(np.float64))
    yield Case(softmax, x, (weights / weights.sum(1, keepdims=True)).astype(np.float32), [7], 1024, {"columns": 781})
    numbers = rng.integers(-1000, 1000, 5000, np.int32)
    yield Case(scan, numbers, numbers.cumsum(dtype=np.int32), [1], 1024, {"count": 5000})
    samples = rng.integers(0, 256, 20001, np.uint8)
    yield Case(histogram, samples, np.bincount(samples >> 2).astype(np.int32), [40], 512, {"count": 20001})
    halves = rng.normal(0, 1, (5, 4096)).astype(np.float16)
    wide = halves.astype(np.float64)
    normalised = wide / np.sqrt((wide * wide).mean(1, keepdims=True))
    yield Case(normalise, halves, normalised.astype(np.float32), [5], 1024, {"columns": 4096})
    keys = rng.integers(-(2**62), 2**62, (3, 256), np.int64)
    yield Case(sort, keys, np.sort(keys), [3], 256)
    if chip >= 90:
        tiles = rng.integers(-1000, 1000, (70, 100), np.int32)
        yield Case(double_tiles, tiles, tiles * 2, [3, 4], 32, takes_maps=True)


def element(array: NDArray[Any]) -> str:
    return {"f": "fp", "i": "i", "u": "u"}[array.dtype.kind] + str(8 * array.itemsize)


def map_arguments(name: str, case: Case) -> list[str]:
    """Triton passes a descriptor as the tensor map, then its shape, and then its strides in elements."""
    rows, columns = case.x.shape
    tensor_map = f'buffer = "{name}", element = "s32", dim = [{columns}, {rows}], box = [{case.block}, {case.block}]'
    sizes = [f"s32 = {rows}", f"s32 = {columns}", f"s64 = {columns}", "s64 = 1"]
    return [f'map = {{ {tensor_map}, swizzle = "128B" }}', *sizes]


def write(case: Case, chip: int, folder: Path) -> None:
    buffers = {"x": case.x, "y": case.y}
    shape = "tensordesc<{}" + f"[{case.block}, {case.block}]>" if case.takes_maps else "*{}"
    signature = {name: shape.format(element(array)) for name, array in buffers.items()}
    signature |= dict.fromkeys(case.numbers, "i32") | {"BLOCK": "constexpr"}
    aligned = [not case.takes_maps] * 2 + [number % 16 == 0 for number in case.numbers.values()]
    hints = {(index,): [["tt.divisibility", 16]] for index, is_aligned in enumerate(aligned) if is_aligned}
    source = ASTSource(case.kernel, signature, {"BLOCK": case.block}, hints)
    compiled = triton.compile(source, target=GPUTarget("cuda", chip, 32))

    arguments = [
        own for name in buffers for own in (map_arguments(name, case) if case.takes_maps else [f'buffer = "{name}"'])
    ]
    # The last two are Triton's pointers to scratch memory, which these kernels do not use.
    arguments += [f"s32 = {number}" for number in case.numbers.values()] + ["u64 = 0"] * 2
    (folder / "expected").mkdir(parents=True)
    (folder / "kernel.ptx").write_text(compiled.asm["ptx"])
    (folder / "kernel.llir").write_text(compiled.asm["llir"])
    (folder / "launch.toml").write_text(
        f"format = 1\ngrid = {case.grid}\nshared = {compiled.metadata.shared}\n"
        f"arguments = [{', '.join('{ ' + argument + ' }' for argument in arguments)}]\n"
        f'[buffers]\nx = {{ file = "x.npy" }}\ny = {{ bytes = {case.y.nbytes} }}\n'
    )
    np.save(folder / "x.npy", case.x)
    case.x.tofile(folder / "expected/x.bin")
    case.y.tofile(folder / ("expected/y.f32" if case.y.dtype == np.float32 else "expected/y.bin"))


if __name__ == "__main__":
    for capability in [80, 90, 100]:
        for one in cases(capability):
            write(one, capability, Path(sys.argv[1]) / f"{one.kernel.__name__}-sm_{capability}")
