"""One epoch of GloVe (Pennington, Socher and Manning, 2014) over word co-occurrence counts."""

import numpy as np
from numpy import float32

from classmark.core.kernels.compiler import Array, compile_fastmath_kernel

_LEARNING_RATE = float32(0.05)


@compile_fastmath_kernel
def run_epoch(
    rows: Array, columns: Array, targets: Array, weights: Array, vectors: Array, accumulators: Array
) -> float:
    """Update `vectors` by AdaGrad with one rate per vector, and return the weighted squared error.

    Args:
        rows: For each word pair, the index in `vectors` of the word.
        columns: For each word pair, the index in `vectors` of the context word.
        targets: For each word pair, the target of its dot product plus biases.
        weights: For each word pair, its weight in the loss.
        vectors: Word and context vectors; the last element of each is its bias.
        accumulators: AdaGrad's sum of squared gradients for each vector, updated in place.
    """
    dimensions, loss = vectors.shape[1] - 1, 0.0
    for pair in range(len(targets)):
        word, context = vectors[rows[pair]], vectors[columns[pair]]
        error = word[dimensions] + context[dimensions] - targets[pair]
        word_squared_norm, context_squared_norm = float32(1), float32(1)
        for index in range(dimensions):
            error += word[index] * context[index]
            word_squared_norm += word[index] * word[index]
            context_squared_norm += context[index] * context[index]
        gradient = weights[pair] * error
        loss += gradient * error
        accumulators[rows[pair]] += gradient * gradient * context_squared_norm / dimensions
        accumulators[columns[pair]] += gradient * gradient * word_squared_norm / dimensions
        word_step = _LEARNING_RATE * gradient / np.sqrt(accumulators[rows[pair]])
        context_step = _LEARNING_RATE * gradient / np.sqrt(accumulators[columns[pair]])
        for index in range(dimensions):
            word_value, context_value = word[index], context[index]
            word[index] = word_value - word_step * context_value
            context[index] = context_value - context_step * word_value
        word[dimensions] -= word_step
        context[dimensions] -= context_step
    return loss
