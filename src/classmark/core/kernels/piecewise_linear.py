"""Accumulate a piecewise linear function of scores, with two knots, in one pass."""

from numpy import float32

from classmark.core.kernels.compiler import Array, compile_kernel

_LOW_KNOT, _HIGH_KNOT = float32(-3), float32(0)


@compile_kernel
def add_piecewise_linear(
    scores: Array, low_slope: float32, middle_slope: float32, high_slope: float32, output: Array
) -> None:
    """Add the function of `scores` to `output`; slopes apply below, between and above the knots."""
    for row in range(output.shape[0]):
        for column in range(output.shape[1]):
            score = scores[row, column]
            clipped_score = min(max(score, _LOW_KNOT), _HIGH_KNOT)
            slope = low_slope if score < _LOW_KNOT else high_slope
            output[row, column] += middle_slope * clipped_score + slope * (score - clipped_score)
