"""Lists what a target is linked from.

genquery would do, but it loads Bazel's implicit tools, and with them rules that are not on disk.
"""

_LabelsInfo = provider(doc = "A target's transitive `deps`.", fields = ["labels"])

def _collect(target, ctx):
    below = [dep[_LabelsInfo].labels for dep in getattr(ctx.rule.attr, "deps", []) if _LabelsInfo in dep]

    # A library of the environment is only a flag.
    flags = getattr(ctx.rule.attr, "linkopts", [])
    return [_LabelsInfo(labels = depset([str(target.label).lstrip("@")] + flags, transitive = below))]

_collect_labels = aspect(implementation = _collect, attr_aspects = ["deps"])

def _dependency_list(ctx):
    listing = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(listing, "\n".join(ctx.attr.target[_LabelsInfo].labels.to_list()))
    return DefaultInfo(files = depset([listing]), runfiles = ctx.runfiles([listing]))

dependency_list = rule(
    doc = "Writes the labels and linker flags of `target` and its transitive `deps`, one a line.",
    implementation = _dependency_list,
    attrs = {"target": attr.label(aspects = [_collect_labels])},
)
