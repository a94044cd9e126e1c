import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("name", ["breast_cancer", "credit_risk"])
def test_a_notebook_runs_and_shows_a_report(name):
    notebook = NotebookClient(nbformat.read(ROOT / "notebooks" / f"{name}.ipynb", as_version=4)).execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert any("<iframe" in output.get("data", {}).get("text/html", "") for output in outputs)


def test_the_manuals_code_runs_in_a_notebook_and_shows_each_stage():
    Path("data").symlink_to(ROOT / "data")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    cells = [nbformat.v4.new_code_cell(block) for block in blocks if "verfed.spark" not in block]
    client, shown = NotebookClient(nbformat.v4.new_notebook(cells=cells)), []
    process = client.process_message

    def record(message, *place):
        shown.append(message["content"].get("data", {}).get("text/html", ""))
        return process(message, *place)

    client.process_message = record
    notebook = client.execute()
    assert all(f"</progress> {stage}" in "".join(shown) for stage in ("read", "align", "train"))
    assert "<progress" not in str(notebook.cells)
