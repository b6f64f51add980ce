"""Compares every supported operator with PyTorch. docs/pytorch.md says how to run this."""

import argparse
import re
import sys
import warnings
from pathlib import Path

import composite_cases  # noqa: F401
import edge_cases  # noqa: F401
import layer_cases  # noqa: F401
import numerical_cases  # noqa: F401
import program_cases
import quantized_cases  # noqa: F401
import signal_cases  # noqa: F401
import tensor_cases  # noqa: F401
import torch
from case import CASES
from case_folders import check_case, targets_in, write_case

PAGE = Path(__file__).parents[2] / "docs/operators.md"


def catalogued(page):
    section = page.read_text().split("## PyTorch")[1].split("\n## ")[0]
    rows = [line for line in section.splitlines() if line.startswith("|")]
    names = set(re.findall("`(.+?)`", "".join(rows)))
    assert names, f"{page} lists no operator of PyTorch"
    return names


def export(case, folders):
    torch.manual_seed(0)
    input_sets = case.input_sets()
    program = case.export(input_sets[0])
    options = {"tolerance": case.tolerance, "may_fail": case.may_fail}
    write_case(folders[0], program, input_sets, **options)
    if case.decomposes:
        write_case(folders[1], program.run_decompositions(), input_sets, **options)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="keeps the exports; empty it to export again")
    parser.add_argument("cases", nargs="*", help="by default, all")
    parser.add_argument("--page", type=Path, default=PAGE, help="that lists the operators")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)

    outcomes = []
    seen = set() if program_cases.SAVES_SHIFTS else {"_operator.lshift", "_operator.rshift"}
    for name in arguments.cases or CASES:
        forms = [name, f"{name}_decomposed"] if CASES[name].decomposes else [name]
        folders = [arguments.folder / form for form in forms]
        try:
            if not (folders[-1] / "data.json").exists():
                export(CASES[name], folders)
        except Exception as error:
            outcomes.append(False)
            print(f"{name}: FAILED in PyTorch: {error!r:.600}", flush=True)
            continue
        for folder in folders:
            seen |= targets_in(folder)
            problem = check_case(folder)
            outcomes.append(not problem)
            print(f"{folder.name}: {'FAILED: ' + problem if problem else 'ok'}", flush=True)

    print(f"PyTorch {torch.__version__}: {sum(outcomes)} of {len(outcomes)} programs agree")
    missing = [] if arguments.cases else sorted(catalogued(arguments.page) - seen)
    if missing:
        print("FAILED: no case has", ", ".join(missing))
    return 0 if all(outcomes) and not missing else 1


if __name__ == "__main__":
    sys.exit(main())
