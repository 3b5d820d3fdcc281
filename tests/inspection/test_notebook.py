"""The tour, on a real kernel. Its cells hold their own assertions."""

from pathlib import Path

import nbclient
import nbformat

TOUR = Path(__file__).parents[2] / "examples" / "tour.ipynb"


def test_the_tour_runs():
    notebook = nbformat.read(TOUR, as_version=4)
    nbclient.execute(notebook, timeout=180, kernel_name="python3")
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    reports = [output.data["text/html"] for output in outputs if "text/html" in output.get("data", ())]
    assert "line 4  while n != 1:" in reports[0]
    assert "`config.mode` changed from &#x27;sum&#x27; to &#x27;max&#x27;" in reports[1]
    (error,) = (output for output in outputs if output.output_type == "error")
    assert error.ename == "InvalidArgumentError" and "tf.gather(table, index)" in error.evalue
    assert len([entry for entry in error.traceback if "Cell" in entry]) == 3
    assert "site-packages" not in "".join(error.traceback) and "trace.py" not in "".join(error.traceback)
