"""The table of tiles. The routines are built, chosen and tested for each row."""

def _tile(left, right, header, name, sets):
    return struct(left = left, right = right, header = header, name = name, sets = sets)

_PLAIN = ["avx2", "avx512"]
_VNNI = ["avx_vnni", "avx512_vnni"]

# An instruction set without a tile of its own uses that of its base.
TILES = [
    _tile("f32", "f32", "floats.h", "FloatTile<float>", _PLAIN),
    _tile("f32", "f16", "floats.h", "FloatTile<hwy::float16_t>", _PLAIN),
    _tile("f32", "bf16", "floats.h", "FloatTile<hwy::bfloat16_t>", _PLAIN),
    _tile("f32", "i8", "floats.h", "FloatTile<int8_t>", _PLAIN),
    _tile("i16", "i16", "pairs.h", "PairTile", _PLAIN),
    _tile("i16", "i16", "x86_vnni.h", "VnniPairTile", _VNNI),
    _tile("u8", "i8", "x86_bytes.h", "ByteTile", _PLAIN),
    _tile("u8", "i8", "x86_vnni.h", "VnniByteTile", _VNNI),
]
