"""Build src/classmark/core/kernels/characters.npz, the character folding and category table.

The table is part of the model format, so it is shipped and independent of the interpreter's Unicode
version. Changing it requires incrementing `TEXT_VERSION` and keeping the old table for old models.
"""

import unicodedata
import zlib
from pathlib import Path

import numpy as np

UNICODE_VERSION = "15.1.0"  # Python 3.13
SPACE, LETTER, SYMBOL, UNSPACED, MARK, IGNORED, EXPANDS = range(7)
CATEGORY_BITS = 3
CODE_POINT_COUNT = 0x32400  # later planes contain only tags, selectors and private use

# Scripts written without spaces between words.
UNSPACED_BLOCKS = [
    (0x0E00, 0x0EFF),  # Thai, Lao
    (0x1000, 0x109F),  # Myanmar
    (0x1780, 0x17FF),  # Khmer
    (0x1950, 0x19DF),  # Tai Le, New Tai Lue
    (0x1A20, 0x1AAF),  # Tai Tham
    (0x3005, 0x312F),  # kana, Bopomofo
    (0x31F0, 0x9FFF),  # Han
    (0xA000, 0xA48F),  # Yi
    (0xF900, 0xFAFF),  # Han, compatibility
    (0x20000, 0x323FF),  # Han, extensions
]
# Writers add or omit these without changing the word.
OPTIONAL_MARKS = [
    (0x0591, 0x05BD), (0x05BF, 0x05BF), (0x05C1, 0x05C2), (0x05C7, 0x05C7),  # Hebrew points
    (0x0640, 0x0640), (0x064B, 0x0652), (0x0670, 0x0670),  # Arabic tatweel and short vowels
    (0xFE00, 0xFE0F),  # variation selectors
]  # fmt: skip
HANGUL_VOWELS_AND_FINALS = [(0x1160, 0x11FF)]
# Dotless i maps to i, because a capital I is ambiguous between the two.
EQUIVALENT_CHARACTERS = str.maketrans("ı‘’‚‛ʼ“”„‟‐‒–—―−", "i'''''\"\"\"\"------")


def is_in_blocks(character: str, blocks: list[tuple[int, int]]) -> bool:
    """Return whether `character` is in any of the inclusive code point ranges `blocks`."""
    return any(first <= ord(character) <= last for first, last in blocks)


def get_category(character: str) -> int:
    """Return the tokenizer's category for `character`, from `SPACE` to `IGNORED`."""
    category = unicodedata.category(character)
    if character == "\u200b" or category[0] == "Z" or category in ("Cc", "Cs"):
        return SPACE
    if category == "Cf" or is_in_blocks(character, OPTIONAL_MARKS):
        return IGNORED
    if category[0] == "M" or is_in_blocks(character, HANGUL_VOWELS_AND_FINALS):
        return MARK
    if category[0] in "LN":
        return UNSPACED if category != "Nd" and is_in_blocks(character, UNSPACED_BLOCKS) else LETTER
    return SYMBOL


def compute_units(character: str, form: str) -> list[int]:
    """Return the case-folded units of `character` in the Unicode normalization `form`.

    A mark's hash is added to its base unit, so the order of marks does not matter.
    """
    folded_text = unicodedata.normalize(form, unicodedata.normalize(form, character).casefold())
    units: list[int] = []
    for component in folded_text.translate(EQUIVALENT_CHARACTERS).replace("i\u0307", "i"):
        category = get_category(component)
        if category == MARK:
            mark_hash = zlib.crc32(component.encode()) >> 6 << CATEGORY_BITS
            if not units:
                units.append(MARK)
            if units[-1] != SPACE:
                units[-1] += mark_hash
        elif category == SPACE:
            units.append(SPACE)
        elif category != IGNORED:
            units.append(ord(component) << CATEGORY_BITS | category)
    return units or [IGNORED]


def main() -> None:
    """Write the table to the source tree."""
    if unicodedata.unidata_version != UNICODE_VERSION:
        raise SystemExit(f"Run this on a Python that has Unicode {UNICODE_VERSION}.")
    table = [IGNORED] * (CODE_POINT_COUNT + 1)
    for code_point in range(CODE_POINT_COUNT):
        character = chr(code_point)
        if 0x80 <= code_point < 0xA0:  # Windows-1252 punctuation that was misdecoded as Latin-1
            character = bytes([code_point]).decode("cp1252", "ignore") or " "
        units = compute_units(character, "NFKD")
        # The kernel allocates one unit per byte, and a symbol such as ™ is not part of its word.
        is_too_long = len(units) > len(chr(code_point).encode(errors="surrogatepass"))
        if is_too_long or character == "™":
            units = compute_units(character, "NFD")
        if len(units) == 1:
            table[code_point] = units[0]
        else:  # stored after the code points: a count, then the units
            table[code_point] = len(table) << CATEGORY_BITS | EXPANDS
            table += [len(units), *units]
    output_path = Path(__file__).parents[1] / "src/classmark/core/kernels/characters.npz"
    # Adjacent entries mostly differ by a constant, so deltas compress far better than values.
    np.savez_compressed(output_path, steps=np.diff(table, prepend=0).astype(np.uint32))


if __name__ == "__main__":
    main()
