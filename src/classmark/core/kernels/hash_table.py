"""An open-addressing hash table from 64-bit term keys to consecutive IDs.

A slot stores the low 32 bits of a key and its ID plus one. The high 32 bits select the slot.
"""

import numpy as np
from numpy import uint64

from classmark.core.kernels.compiler import Array, Int, compile_inline, compile_kernel
from classmark.core.kernels.simd import prefetch

_HALF_BITS = uint64(32)
_LOW_MASK = uint64(0xFFFFFFFF)
_PREFETCH_DISTANCE = 16  # in keys


def build_table(keys: Array, capacity: Int) -> Array:
    """Return a table of at least `capacity` slots that assigns IDs to distinct `keys` in order."""
    slots = np.zeros(1 << int(capacity).bit_length(), uint64)
    insert_keys(slots, 0, keys, np.empty(len(keys), np.int32), np.empty(len(keys), np.int32))
    return slots


@compile_inline
def get_initial_slot(slots: Array, key: Int) -> Int:
    """Return the index in `slots` at which probing for `key` starts."""
    return key >> _HALF_BITS & uint64(len(slots) - 1)


@compile_inline
def _find_slot(slots: Array, key: Int) -> Int:
    slot = get_initial_slot(slots, key)
    # `min` tests for an empty slot and for a matching key with a single branch.
    while min(slots[slot], slots[slot] >> _HALF_BITS ^ key & _LOW_MASK):
        slot = slot + uint64(1) & uint64(len(slots) - 1)
    return slot


@compile_inline
def find_id(slots: Array, key: Int) -> Int:
    """Return the ID of `key` in `slots`, or -1 if it is absent."""
    return np.int64(slots[_find_slot(slots, key)] & _LOW_MASK) - 1


@compile_kernel
def insert_keys(slots: Array, next_id: Int, keys: Array, ids: Array, new_indices: Array) -> Int:
    """Insert `keys` into `slots`, with IDs from `next_id`, and return the number of new keys.

    Writes the ID of every key to `ids`, and the index in `keys` of each new key to `new_indices`.
    """
    new_count = 0
    for index in range(len(keys)):
        prefetch(
            slots, get_initial_slot(slots, keys[min(index + _PREFETCH_DISTANCE, len(keys) - 1)])
        )
        slot = _find_slot(slots, keys[index])
        if not slots[slot]:
            new_indices[new_count] = index
            new_count += 1
            slots[slot] = keys[index] << _HALF_BITS | uint64(next_id + new_count)
        ids[index] = np.int64(slots[slot] & _LOW_MASK) - 1
    return new_count


@compile_kernel
def find_ids(slots: Array, keys: Array, ids: Array) -> None:
    """Write to `ids` the ID of each of `keys` in `slots`, or -1 if it is absent."""
    for index in range(len(keys)):
        ids[index] = find_id(slots, keys[index])
