import csv
import json

from tests.support.invoices import invoice, invoice_schema
from tests.support.scripts import agreeable


def test_a_folder_is_learned_and_run_and_a_cell_is_corrected(new_pool, model, tmp_path):
    def folder(name, sizes):
        (tmp_path / name).mkdir()
        for rows in sizes:
            lines = [" ".join(map(str, row.values())) for row in invoice(rows)["items"]]
            text = "\n".join(["INV-7, due 14 March 2025", "Terms apply.\n" * 200, *lines])
            (tmp_path / name / f"{rows}.txt").write_text(text)
        return str(tmp_path / name)

    def script(request):
        return {"answer": given} if "answer" in request.fields else agreeable(request)

    given, schema, out = invoice(3), tmp_path / "schema.json", tmp_path / "results.csv"
    given["items"][1]["qty"] = 99
    schema.write_text(json.dumps(invoice_schema()))
    labelled, inbox = folder("labelled", [1, 2]), folder("inbox", [3])
    for rows in (1, 2):
        (tmp_path / "labelled" / f"{rows}.json").write_text(json.dumps(invoice(rows)))
    pool, model.script = new_pool(agents=3), script
    assert "2 stored" in pool.place.output("learn", labelled, "--schema", str(schema))
    pool.place.output("run", inbox, "--schema", str(schema), "--out", str(out))
    [row] = csv.DictReader(out.read_text("utf-8-sig").splitlines())
    assert row["file"] == "3.txt"
    assert "Part 1x 2 1001.5" in str(model.requests[0].messages[:-1])

    pool.tell(row["id"], reference={"items[1].qty": 2})
    pool.settle()
    result = pool.result(row["id"])
    assert [name for name, right in result["fields"].items() if not right] == ["items[1].qty"]
    assert result["reward"] == 10 / 11

    for rows in range(4, 18):
        given = invoice(rows)
        pool.learn(f"Invoice of {rows} lines", schema=invoice_schema(), reference=given)
    result = pool.solve("Invoice of 17 lines again", schema=invoice_schema())
    assert result["field_confidence"]["items[16].qty"] > 0.9
    given = invoice(0)
    result = pool.solve("Invoice of 18 lines", schema=invoice_schema())
    assert result["field_confidence"].keys() == {"number", "due", "items"}
    assert result["field_confidence"]["items"] <= 0.5
    assert result["needs_review"]
