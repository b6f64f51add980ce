"""Bazel rules that compile a model with Limber, and check it against data sets."""

def _tool(name):
    # Not "exec", which would build the whole compiler a second time within Limber's own workspace.
    return attr.label(default = Label("//:" + name), executable = True, allow_single_file = True, cfg = "target")

def _limber_model(ctx):
    program = ctx.actions.declare_file(ctx.label.name + ".vmb")
    arguments = ctx.actions.args()
    arguments.add_all(["--quiet", "--output", program, "--target", ctx.attr.target, "--precision", ctx.attr.precision])
    for flag, pairs in [("--shape", ctx.attr.shapes), ("--state", ctx.attr.state)]:
        for pair in pairs.items():
            arguments.add(flag, "%s=%s" % pair)
    arguments.add_all(ctx.attr.last_position, before_each = "--last-position")
    if ctx.attr.skip_padding:
        arguments.add("--skip-padding", ctx.attr.skip_padding)
    arguments.add("--", ctx.file.src)
    ctx.actions.run(
        executable = ctx.executable._vmc,
        arguments = [arguments],
        inputs = [ctx.file.src] + ctx.files.data,
        outputs = [program],
        mnemonic = "LimberCompile",
        progress_message = "Compiling %{input}",
    )
    return DefaultInfo(files = depset([program]), runfiles = ctx.runfiles([program]))

limber_model = rule(
    doc = "Compiles a model to NAME.vmb.",
    implementation = _limber_model,
    attrs = {
        "data": attr.label_list(allow_files = True, doc = "Files that hold the model's weights."),
        "last_position": attr.string_list(doc = "vmc --last-position, as ['logits']."),
        "precision": attr.string(default = "fp32", doc = "vmc --precision."),
        "shapes": attr.string_dict(doc = "vmc --shape, as {'image': 'batch,3,h,w'}."),
        "skip_padding": attr.string(doc = "vmc --skip-padding, as 'attention_mask'."),
        "src": attr.label(allow_single_file = True, mandatory = True),
        "state": attr.string_dict(doc = "vmc --state, as {'present.*': 'past_key_values.*'}."),
        "target": attr.string(default = "cpu"),
        "_vmc": _tool("vmc"),
    },
)

def _quoted(text):
    return "'%s'" % text.replace("'", "'\\''")

def _limber_test(ctx):
    sets = [file.short_path.split("/")[:-1] for file in ctx.files.data_sets if file.extension == "pb"]
    folders = depset(["/".join(parts[:-1] or parts) for parts in sets]).to_list()
    if len(folders) != 1:
        fail("data_sets: expected the .pb files of one folder's data sets, got %s" % folders)
    files = [ctx.executable._vmrun, ctx.file.model]
    words = [_quoted("./" + path) for path in [file.short_path for file in files] + folders]
    script = ctx.actions.declare_file(ctx.label.name + ".sh")
    ctx.actions.write(script, "#!/bin/sh\nexec %s %s --verify %s\n" % tuple(words), is_executable = True)
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(files + ctx.files.data_sets))

limber_test = rule(
    doc = "Runs `vmrun --verify` on a folder of data sets.",
    implementation = _limber_test,
    test = True,
    attrs = {
        "data_sets": attr.label_list(allow_files = True, doc = "All the files of that folder."),
        "model": attr.label(allow_single_file = [".vmb"], mandatory = True),
        "_vmrun": _tool("vmrun"),
    },
)
