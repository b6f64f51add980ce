"""Builds tuned routines into flat, position-independent images, and embeds them in C++."""

# The images take none of the build's own flags: a sanitizer would give them imports.
_COMPILE_FLAGS = """
    -std=c++20 -O2 -DNDEBUG -I. -fPIE -fvisibility=hidden -ffunction-sections -fdata-sections
    -fno-builtin -fno-exceptions -fno-rtti -fno-stack-protector -fno-asynchronous-unwind-tables
    -ffp-contract=off -fno-vectorize -fno-slp-vectorize -falign-loops=32
    -Wall -Wextra -Werror
""".replace("\n", " ").split(" ")

_VARIANT_FLAGS = {
    "avx2": ["-march=x86-64-v3"],
    "avx512": ["-march=x86-64-v4", "-mprefer-vector-width=512"],
    # AVX-512's lanes and tiles on pairs of AVX2 registers, so that any machine can test them.
    "paired_avx2": ["-march=x86-64-v3", "-DLIMBER_REGISTERS_PER_VECTOR=2"],
}

def _image(ctx, source, stem):
    code = ctx.actions.declare_file(stem + ".o")
    ctx.actions.run(
        executable = ctx.file._clang,
        arguments = [flag for flag in _COMPILE_FLAGS if flag] + _VARIANT_FLAGS[ctx.attr.variant] +
                    ["-c", source.path, "-o", code.path],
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

def _routine_images(ctx):
    rows = []
    for source in ctx.files.srcs:
        name = source.basename.removesuffix(".cc")
        stem = "%s/%s" % (ctx.attr.variant, name)
        image = _image(ctx, source, stem)
        row = ctx.actions.declare_file(stem + ".row")
        ctx.actions.run_shell(
            command = r"""(echo "{\"$1\","; od -An -v -tx1 "$2" | sed 's/ /\\x/g; s/.*/"&"/'
                           echo '""sv},') >"$3" """,
            arguments = [name, image.path, row.path],
            inputs = [image],
            outputs = [row],
        )
        rows.append(row)
    ctx.actions.run_shell(
        command = 'cat "${@:2}" >"$1"',
        arguments = [file.path for file in [ctx.outputs.table] + rows],
        inputs = rows,
        outputs = [ctx.outputs.table],
    )

routine_images = rule(
    doc = "Writes `table`, which has an initialiser `{name, bytes}` for each source's image.",
    implementation = _routine_images,
    attrs = {
        "hdrs": attr.label_list(allow_files = [".h"]),
        "srcs": attr.label_list(allow_files = [".cc"]),
        "table": attr.output(mandatory = True),
        "variant": attr.string(values = _VARIANT_FLAGS.keys()),
        "_clang": attr.label(default = "@environment//:clang", allow_single_file = True),
        "_linker": attr.label(default = "@environment//:ld.lld", allow_single_file = True),
        "_script": attr.label(default = ":image.ld", allow_single_file = True),
    },
)
