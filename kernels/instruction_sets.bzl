"""The one table of instruction sets, for the build, the compiler and the runtime."""

def _base(name, number, processor, lanes):
    return struct(name = name, number = number, base = name, processor = processor, lanes = lanes, features = [])

def _extension(name, number, base, feature):
    """It adds tiles, and runs the generated code of its base."""
    return struct(name = name, number = number, base = base.name, processor = base.processor, lanes = base.lanes, features = [feature])

_AVX2 = _base("avx2", 0, "x86-64-v3", lanes = 8)
_AVX512 = _base("avx512", 1, "x86-64-v4", lanes = 16)

# Best first. Saved programs contain the numbers.
INSTRUCTION_SETS = [
    _extension("avx512_vnni", 3, _AVX512, "avx512vnni"),
    _AVX512,
    _extension("avx_vnni", 2, _AVX2, "avxvnni"),
    _AVX2,
]

def compile_flags(row):
    return ["-march=" + row.processor, "-mprefer-vector-width=%d" % (32 * row.lanes)] + ["-m" + feature for feature in row.features]

def _initialiser(row):
    tests = ['__builtin_cpu_supports("%s")' % name for name in [row.processor] + row.features]
    return '{"%s", %d, "%s", "x86_64-unknown-linux-gnu", "%s", %d, [] { return __builtin_cpu_init(), %s; }},\n' % (
        row.name,
        row.number,
        row.base,
        row.processor,
        row.lanes,
        " && ".join(tests),
    )

def _instruction_set_table(ctx):
    ctx.actions.write(ctx.outputs.table, "".join([_initialiser(row) for row in INSTRUCTION_SETS]))

instruction_set_table = rule(
    doc = "Writes `table`, which has an initialiser of an InstructionSet for each row.",
    implementation = _instruction_set_table,
    attrs = {"table": attr.output(mandatory = True)},
)
