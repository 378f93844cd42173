import nbformat
from nbclient import NotebookClient

WARNS = """ic.measure(pd.DataFrame({"reply": ["Yes."], "answer": ["No."]}))\n"""
CELLS = [
    "import warnings, pandas as pd, iris_calib as ic",
    WARNS * 2 + "None",
    WARNS + "None",
    f"with warnings.catch_warnings(record=True) as caught:\n    {WARNS}print(len(caught))",
    "warnings.warn('Another package')",
    f"warnings.simplefilter('ignore')\n{WARNS}None",
]


def test_a_warning_is_one_plain_note_in_each_cell_and_can_still_be_caught():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in CELLS])
    _, twice, again, caught, other, ignored = (
        cell.outputs for cell in NotebookClient(notebook).execute().cells
    )
    (note,) = twice
    assert "is taken as output" in note.data["text/html"] and ".py" not in str(note)
    assert again == twice and not ignored
    assert [output.text for output in caught] == ["1\n"]
    assert other[0].name == "stderr"
