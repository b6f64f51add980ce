"""Python programs and tests, run by the pinned environment's interpreter."""

def python_binary(name, main, data = [], args = [], **kwargs):
    """Runs the script `main`, with the workspace's root as its folder and on its import path."""
    native.sh_binary(
        name = name,
        srcs = ["//tools:run_python.sh"],
        args = ["$(rootpath %s)" % main] + args,
        data = [main] + data,
        **kwargs
    )

def pytest_test(name, srcs, data = [], args = [], **kwargs):
    """Runs pytest on `srcs`, with vmc and vmrun on PATH and `import limber` working.

    The fixtures of the root's conftest.py are at hand. A module in `data` is imported by its
    path from the workspace's root, as `tests.models`. Bazel's --test_filter is pytest's -k.
    """
    native.sh_test(
        name = name,
        srcs = ["//tools:run_pytest.sh"],
        args = ["$(rootpaths %s)" % src for src in srcs] + args,
        data = srcs + data + ["//python:limber", "//:conftest.py", "//tools:run_python.sh"],
        **kwargs
    )

def _bin_folder(ctx):
    links = {"bin/" + program.basename: program for program in ctx.files.programs}
    return DefaultInfo(runfiles = ctx.runfiles(symlinks = links))

bin_folder = rule(
    doc = "Puts programs in the runfiles' bin/, as an installation would.",
    implementation = _bin_folder,
    attrs = {"programs": attr.label_list()},
)
