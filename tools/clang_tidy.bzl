"""Runs clang-tidy on each C++ source as an action of its own, which Bazel then caches."""

load("//kernels/cpu:images.bzl", "RoutineBuildsInfo")

def _check(ctx, source, context, copts, report_name):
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

    report = ctx.actions.declare_file("_tidy/%s/%s.txt" % (ctx.label.name, report_name))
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
        reports = [
            _check(ctx, source, target[CcInfo].compilation_context, ctx.rule.attr.copts, source.short_path)
            for source in ctx.rule.files.srcs
            if source.is_source and source.extension in ("c", "cc")
        ]
    elif RoutineBuildsInfo in target and not ctx.rule.attr.emulated:
        context = cc_common.create_compilation_context(headers = depset(ctx.rule.files.hdrs))
        reports = [
            _check(ctx, build.source, context, ["-I."] + build.flags, build.row.name + "/" + build.name)
            for build in target[RoutineBuildsInfo].builds
        ]
    else:
        return []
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
