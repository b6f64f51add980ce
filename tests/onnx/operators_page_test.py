import re
import subprocess
from pathlib import Path

import onnx.defs


def test_the_page_is_current():
    generated = subprocess.check_output("compiler/import/operators_page", text=True)
    assert Path("docs/operators.md").read_text() == generated


def test_every_operator_is_either_imported_or_listed_as_refused():
    known = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    table = Path("docs/operators.md").read_text().partition("| --- |")[2].partition("##")[0]
    refused = Path("docs/onnx.md").read_text().partition("## Refused")[2].partition("##")[0]
    imported = known & set(re.findall(r"\w+", table))
    assert known - imported == known & set(re.findall(r"\w+", refused))


def test_the_newest_opset_is_the_onnx_package_s():
    assert f"to {onnx.defs.onnx_opset_version()}." in Path("docs/operators.md").read_text()
