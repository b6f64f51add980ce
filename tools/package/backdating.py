"""Makes the environment's libraries run on a libstdc++ as old as GCC 11's.

They ask for two symbols that are newer, and each has an older twin.
"""

import struct

# A version that a binary needs only for that one symbol, and the version of the twin.
_VERSIONS = {
    b"GLIBCXX_3.4.30": b"GLIBCXX_3.4.11",  # condition_variable::wait, which was noexcept
    b"CXXABI_1.3.15": b"GLIBCXX_3.4",
}
_SYMBOLS = {b"__cxa_call_terminate": b"_ZSt9terminatev"}


def _elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ ((value & 0xF0000000) >> 24)) & 0x0FFFFFFF
    return struct.pack("<I", value)


def _replace_once(binary: bytes, old: bytes, new: bytes) -> bytes:
    if binary.count(old) != 1:
        raise ValueError(f"expected {old!r} once in the binary, got it {binary.count(old)} times")
    return binary.replace(old, new.ljust(len(old), b"\0"))


def backdate(binary: bytes) -> bytes:
    """Takes a stripped ELF file that uses libstdc++."""
    for new, old in (_VERSIONS | _SYMBOLS).items():
        if b"\0%s\0" % new not in binary:
            continue
        binary = _replace_once(binary, b"\0%s\0" % new, b"\0" + old)
        if new in _VERSIONS:
            binary = _replace_once(binary, _elf_hash(new), _elf_hash(old))
    return binary
