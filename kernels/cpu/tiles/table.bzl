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

# For weights with a scale for each block of a column.
BLOCK_TILES = [
    _tile("f32", "u4", "blocks.h", "BlockTile<FloatSteps,4>", _PLAIN),
    _tile("f32", "u8", "blocks.h", "BlockTile<FloatSteps,8>", _PLAIN),
    _tile("i8", "u4", "blocks.h", "BlockTile<NibbleSteps,4>", _PLAIN),
    _tile("i8", "u4", "x86_vnni_blocks.h", "BlockTile<VnniNibbleSteps,4>", _VNNI),
    _tile("i16", "u8", "blocks.h", "BlockTile<PairSteps<PairTile>,8>", _PLAIN),
    _tile("i16", "u8", "x86_vnni_blocks.h", "BlockTile<PairSteps<VnniPairTile>,8>", _VNNI),
    _tile("i16", "i16", "blocks.h", "BlockTile<PairSteps<PairTile>,16>", _PLAIN),
    _tile("i16", "i16", "x86_vnni_blocks.h", "BlockTile<PairSteps<VnniPairTile>,16>", _VNNI),
]
