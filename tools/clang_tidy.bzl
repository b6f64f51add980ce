"""Runs clang-tidy on each C++ source as an action of its own, which Bazel then caches."""

def _check(ctx, source, context, copts):
    arguments = ctx.actions.args()
    arguments.add_all([ctx.attr.program, "--quiet", "--config-file", ctx.file._config, source, "--"])
    arguments.add(ctx.attr.settings, format = "--config=%s/libraries.cfg")
    if source.extension == "cc" and not copts:
        arguments.add("-include-pch", ctx.attr.settings + "/headers.pch")
    arguments.add_all(ctx.fragments.cpp.cxxopts if source.extension == "cc" else [])
    arguments.add_all(copts)
    arguments.add("-w")  # The build reports the compiler's own warnings.
    arguments.add_all(context.defines, format_each = "-D%s")
    arguments.add_all(context.local_defines, format_each = "-D%s")
    arguments.add_all(context.includes, before_each = "-I")
    arguments.add_all(context.quote_includes, before_each = "-iquote")
    arguments.add_all(context.system_includes, before_each = "-isystem")

    report = ctx.actions.declare_file("_tidy/%s/%s.txt" % (ctx.label.name, source.short_path))
    ctx.actions.run_shell(
        command = '"$@" >{0} 2>&1 || {{ cat {0}; exit 1; }}'.format(report.path),
        arguments = [arguments],
        inputs = depset([source, ctx.file._config], transitive = [context.headers]),
        outputs = [report],
        use_default_shell_env = True,
        mnemonic = "ClangTidy",
        progress_message = "Linting " + source.short_path,
    )
    return report

def _clang_tidy(target, ctx):
    if ctx.rule.kind in ("cc_binary", "cc_library", "cc_test"):
        context, copts = target[CcInfo].compilation_context, ctx.rule.attr.copts
    elif ctx.rule.kind == "routine_images" and ctx.rule.attr.variant == "avx2":
        context = cc_common.create_compilation_context(headers = depset(ctx.rule.files.hdrs))
        copts = ["-I.", "-march=x86-64-v3"]
    else:
        return []
    sources = [file for file in ctx.rule.files.srcs if file.is_source and file.extension in ("c", "cc")]
    reports = [_check(ctx, source, context, copts) for source in sources]
    return [OutputGroupInfo(clang_tidy = depset(reports))]

clang_tidy = aspect(
    implementation = _clang_tidy,
    attrs = {
        "program": attr.string(),
        "settings": attr.string(doc = "A folder that tools/lint fills."),
        "_config": attr.label(default = "//:.clang-tidy", allow_single_file = True),
    },
    fragments = ["cpp"],
)
