"""Sums over the columns that each pattern lacks, at the cost of one difference for each run.

A pattern lacks a few runs of adjacent blocks, be they whole modalities or stray cells. So its sum
comes from running totals over the blocks, however many columns it lacks.
"""

from dataclasses import dataclass

import numpy as np

from multidiscom._jit import kernel, subroutine
from multidiscom._lazy import lazy
from multidiscom._typing import Floats, Ints, Mask
from multidiscom.inputs.patterns import unique_rows
from multidiscom.solver.products import add_inner, add_product


@subroutine
def _accumulate(stack: Floats) -> None:
    flat = stack.reshape(len(stack), stack.shape[1] * stack.shape[2])
    for b in range(1, len(flat)):
        for j in range(flat.shape[1]):
            flat[b, j] += flat[b - 1, j]


@kernel
def _add_sums(runs: Ints, by_block: Floats, by_pattern: Floats) -> None:
    _accumulate(by_block)
    width = by_block.shape[1] * by_block.shape[2]
    totals, out = by_block.reshape(len(by_block), width), by_pattern.reshape(len(by_pattern), width)
    for r in range(len(runs)):
        g, start, end = runs[r, 0], runs[r, 1], runs[r, 2]
        before, share = max(start - 1, 0), 1.0 * (start > 0)
        for j in range(width):
            out[g, j] += totals[end - 1, j] - share * totals[before, j]


@kernel
def _shared(runs: Ints, by_pattern: Floats, n_blocks: int) -> Floats:
    count, rows, columns = by_pattern.shape
    steps = np.zeros((n_blocks + 1, rows, columns))
    flat, out = by_pattern.reshape(count, rows * columns), steps.reshape(len(steps), rows * columns)
    for r in range(len(runs)):
        g, start, end = runs[r, 0], runs[r, 1], runs[r, 2]
        for j in range(rows * columns):
            out[start, j] += flat[g, j]
            out[end, j] -= flat[g, j]
    _accumulate(steps)
    return steps[:n_blocks]


@kernel
def _inner_by_block(left: Floats, right: Floats, segments: Ints, n_blocks: int) -> Floats:
    sums = np.zeros((n_blocks, len(left), len(right)))
    for s in range(len(segments)):
        add_inner(left, right, sums[segments[s, 0]], segments[s, 1], segments[s, 2])
    return sums


@kernel
def _add_by_block(matrices: Floats, right: Floats, segments: Ints, out: Floats) -> None:
    for s in range(len(segments)):
        add_product(matrices[segments[s, 0]], right, out, segments[s, 1], segments[s, 2])


@dataclass(frozen=True)
class Runs:
    """The blocks that each pattern covers. Its methods take stacks of matrices."""

    runs: Ints  # a row for each: its pattern, its first block, and the block after its last
    n_blocks: int

    @classmethod
    def of(cls, mask: Mask) -> "Runs":
        """Find the runs in a mask of patterns by blocks."""
        count, size = mask.shape
        padded = np.zeros((count, size + 2), bool)
        padded[:, 1:-1] = mask
        pattern, edge = np.divmod(np.flatnonzero(padded[:, 1:] != padded[:, :-1]), size + 1)
        return cls(np.column_stack((pattern[::2], edge[::2], edge[1::2])), size)

    @classmethod
    def single(cls, block: Ints, n_blocks: int) -> "Runs":
        """Let each pattern cover one block."""
        return cls(np.column_stack((np.arange(block.size), block, block + 1)), n_blocks)

    def add_sums(self, by_block: Floats, by_pattern: Floats) -> None:
        """Add to each pattern's matrix those of its blocks, which are overwritten."""
        _add_sums(self.runs, by_block, by_pattern)

    def shared(self, by_pattern: Floats) -> Floats:
        """Return, for each block, the sum of the matrices of the patterns that cover it."""
        return _shared(self.runs, by_pattern, self.n_blocks)


@dataclass(frozen=True)
class Cover:
    """The columns that each pattern covers. Those of a block are covered together."""

    mask: Mask  # (patterns, blocks)
    block: Ints  # of each column
    runs: Runs

    @classmethod
    def of(cls, mask: Mask) -> "Cover":
        """Find the blocks in a mask of patterns by columns."""
        distinct, block = unique_rows(mask.T)
        return cls.by_block(distinct.T, block)

    @classmethod
    def by_block(cls, mask: Mask, block: Ints) -> "Cover":
        """Take a mask of patterns by blocks, and each column's block."""
        return cls(mask, block, Runs.of(mask))

    @lazy
    def _segments(self) -> Ints:
        """Adjacent columns of one block: the block, the first column and the one after the last."""
        edges = np.flatnonzero(np.diff(self.block, prepend=-1, append=-1))
        return np.column_stack((self.block[edges[:-1]], edges[:-1], edges[1:]))

    def add_inner(self, left: Floats, right: Floats, by_pattern: Floats) -> Floats:
        """Add `left @ right.T`, over each pattern's columns, to `by_pattern`, and return that."""
        by_block = _inner_by_block(left, right, self._segments, self.mask.shape[1])
        self.runs.add_sums(by_block, by_pattern)
        return by_pattern

    def add_product(self, by_block: Floats, right: Floats, out: Floats) -> Floats:
        """Add each column of `right`, times its block's matrix, to `out`, and return that."""
        _add_by_block(by_block, right, self._segments, out)
        return out

    def on(self, index: Ints) -> "Cover":
        """Restrict to some columns. Where blocks outnumber them, the unused ones are dropped."""
        if self.mask.shape[1] <= index.size:
            return Cover(self.mask, self.block[index], self.runs)
        kept, block = np.unique(self.block[index], return_inverse=True)
        return Cover.by_block(self.mask[:, kept], block)
