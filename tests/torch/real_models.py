"""Exports published models and compares them with PyTorch. docs/pytorch.md says how to run this."""

import sys
from pathlib import Path

import torch
import transformers
from case_folders import check_case, write_case
from torch.export import Dim


def resnet():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    sizes = [(2, 224, 224), (3, 160, 192), (2, 96, 64), (1, 97, 65)]
    images = [(torch.randn(batch, 3, height, width),) for batch, height, width in sizes]
    return model, images, [dict.fromkeys((0, 2, 3), Dim.DYNAMIC)]


def t5_encoder():
    model = transformers.T5EncoderModel.from_pretrained("google-t5/t5-small")
    texts = []
    for batch, tokens in [(2, 16), (3, 150), (5, 7), (1, 1)]:
        lengths = torch.randint(1, tokens + 1, (batch, 1))
        mask = (torch.arange(tokens) < lengths).long()
        texts.append((torch.randint(model.config.vocab_size, (batch, tokens)), mask))
    return model, texts, [dict.fromkeys((0, 1), Dim.DYNAMIC)] * 2


def main(root):
    failed = False
    for load in (resnet, t5_encoder):
        torch.manual_seed(0)
        model, input_sets, dynamic = load()
        program = torch.export.export(model.eval(), input_sets[0], dynamic_shapes=dynamic)
        # The tracer's guards may refuse the last set, with its batch of one and odd sizes.
        for suffix, form, sets, flags in [
            ("", program, input_sets[:-1], []),
            ("_decomposed", program.run_decompositions(), input_sets[:-1], []),
            ("_unguarded", program, input_sets, ["--ignore-export-guards"]),
        ]:
            folder = root / (load.__name__ + suffix)
            write_case(folder, form, sets, tolerance=1e-4, reference=model)
            problem = check_case(folder, *flags)
            failed |= bool(problem)
            print(f"{folder.name}: {'FAILED: ' + problem if problem else 'ok'}", flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
