"""Builds tuned routines into flat, position-independent images, and embeds them in C++."""

load("//kernels:instruction_sets.bzl", "INSTRUCTION_SETS", "compile_flags")
load(":tiles/table.bzl", "BLOCK_TILES", "TILES")

# The images take none of the build's own flags: a sanitizer would give them imports.
_COMPILE_FLAGS = """
    -std=c++20 -O2 -DNDEBUG -I. -fPIE -fvisibility=hidden -ffunction-sections -fdata-sections
    -fno-builtin -fno-exceptions -fno-rtti -fno-stack-protector -fno-asynchronous-unwind-tables
    -ffp-contract=off -fno-vectorize -fno-slp-vectorize -falign-loops=32
    -Wall -Wextra -Werror
""".replace("\n", " ").split(" ")

_BASELINE = INSTRUCTION_SETS[-1]

RoutineBuildsInfo = provider(
    doc = "What the linter checks: the builds for the baseline's registers, which cover every routine and tile.",
    fields = ["builds"],
)

# The tiles that a routine is built with.
_TILED_ROUTINES = {
    "attention": [tile for tile in TILES if tile.right in ["f32", "f16", "bf16"]],
    "block_matmul": BLOCK_TILES,
    "convolution": [tile for tile in TILES if tile.left != "i16"],
    "matmul": TILES,
    "recurrent": [tile for tile in TILES if tile.left != "i16"],
}

def _emulation_flags(row):
    """Groups of the baseline's registers stand in for wider ones, and SIMDe for an extension."""
    return compile_flags(_BASELINE) + ["-DLIMBER_REGISTERS_PER_VECTOR=%d" % (row.lanes // _BASELINE.lanes)]

def _builds(routine, row):
    """The name and the flags of each build of a routine for an instruction set."""
    if routine not in _TILED_ROUTINES:
        return {routine: []} if row.base == row.name else {}
    return {
        routine + ("" if tile.right == "f32" else "_%s_%s" % (tile.left, tile.right)): [
            "-include",
            "kernels/cpu/tiles/" + tile.header,
            "-DLIMBER_TILE=" + tile.name,
        ]
        for tile in _TILED_ROUTINES[routine]
        if row.name in tile.sets
    }

def _image(ctx, source, stem, flags):
    code = ctx.actions.declare_file(stem + ".o")
    ctx.actions.run(
        executable = ctx.file._clang,
        arguments = [flag for flag in _COMPILE_FLAGS if flag] + flags + ["-c", source.path, "-o", code.path],
        inputs = [source] + ctx.files.hdrs,
        outputs = [code],
        mnemonic = "CompileRoutine",
    )
    image = ctx.actions.declare_file(stem + ".bin")
    ctx.actions.run(
        executable = ctx.file._linker,
        arguments = ["-pie", "--no-dynamic-linker", "--gc-sections", "--entry=Entry"] +
                    ["--oformat=binary", "-T", ctx.file._script.path, code.path, "-o", image.path],
        inputs = [code, ctx.file._script],
        outputs = [image],
        mnemonic = "LinkRoutine",
    )
    return image

def _initialiser(ctx, build):
    stem = "%s/%s/%s" % (ctx.attr.name, build.row.name, build.name)
    image = _image(ctx, build.source, stem, build.flags)
    initialiser = ctx.actions.declare_file(stem + ".inc")
    ctx.actions.run_shell(
        command = r"""(echo "{\"$1\", \"$2\","; od -An -v -tx1 "$3" | sed 's/ /\\x/g; s/.*/"&"/'
                       echo '""sv},') >"$4" """,
        arguments = [build.name, build.row.name, image.path, initialiser.path],
        inputs = [image],
        outputs = [initialiser],
    )
    return initialiser

def _routine_images(ctx):
    builds = [
        struct(source = source, name = name, row = row, flags = flags + (_emulation_flags if ctx.attr.emulated else compile_flags)(row))
        for row in (INSTRUCTION_SETS[:-1] if ctx.attr.emulated else INSTRUCTION_SETS)
        for source in ctx.files.srcs
        for name, flags in _builds(source.basename.removesuffix(".cc"), row).items()
    ]
    initialisers = [_initialiser(ctx, build) for build in builds]
    ctx.actions.run_shell(
        command = 'cat "${@:2}" >"$1"',
        arguments = [file.path for file in [ctx.outputs.table] + initialisers],
        inputs = initialisers,
        outputs = [ctx.outputs.table],
    )
    return RoutineBuildsInfo(builds = [build for build in builds if build.row.base == _BASELINE.name])

routine_images = rule(
    doc = "Writes `table`, which has the initialiser of a NamedImage for each build of each source.",
    implementation = _routine_images,
    attrs = {
        "emulated": attr.bool(doc = "Whether to build the other instruction sets' images as the baseline's code, for tests."),
        "hdrs": attr.label_list(allow_files = [".h"]),
        "srcs": attr.label_list(allow_files = [".cc"]),
        "table": attr.output(mandatory = True),
        "_clang": attr.label(default = "@environment//:clang", allow_single_file = True),
        "_linker": attr.label(default = "@environment//:ld.lld", allow_single_file = True),
        "_script": attr.label(default = ":image.ld", allow_single_file = True),
    },
)
