"""A lead's whole work in real Chromium, with no terminal, while tasks keep coming."""

import csv
import io
import json
import threading

import pytest
from openpyxl import Workbook
from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE, assert_fits, open_tab, press, visit
from tests.support.invoices import invoice, invoice_schema, write_pdf
from tests.support.pools import until
from tests.support.scripts import Gate, agreeable
from tests.support.tenants import as_tenant, make_token
from tests.support.tickets import EXAMPLES

pytestmark = pytest.mark.slow
MARKUP = '<img src="x"><b>bold</b>'
INBOX = ["=1+1", MARKUP, "the invoice came twice", "Is the zebra in stock?"]
MENDED = "Route this ticket to its team."


def workbook():
    book, content = Workbook(), io.BytesIO()
    book.active.append(["Customer says", "Team", MARKUP])
    for example in EXAMPLES[::2]:
        book.active.append([example["prompt"], example["reference"], MARKUP])
    book.save(content)
    return content.getvalue()


def inbox():
    text = io.StringIO()
    csv.writer(text).writerows([("id", "text"), *((f"T-{n}", t) for n, t in enumerate(INBOX))])
    return text.getvalue().encode()


def upload(page, contents):
    kind = "application/octet-stream"
    files = [{"name": name, "mimeType": kind, "buffer": one} for name, one in contents.items()]
    with page.expect_file_chooser() as chooser:
        page.locator(".q-uploader").click()
    chooser.value.set_files(files)


def pdf(text):
    write_pdf(content := io.BytesIO(), text)
    return content.getvalue()


def pick(page, label, option):
    page.locator(".q-select", has_text=label).click()
    page.get_by_role("option", name=option, exact=True).click()
    page.keyboard.press("Escape")
    expect(page.get_by_role("option")).to_have_count(0)


def careful(request):
    """Routes the examples rightly only under the mended instruction."""
    prompt = request.text
    known = [one for one in EXAMPLES if one["prompt"] in prompt]
    if MENDED in request.text and known and request.fields == {"answer"}:
        return {"answer": max(known, key=lambda one: prompt.rfind(one["prompt"]))["reference"]}
    return agreeable(request)


@pytest.fixture
def traffic(pool):
    """Gives a function that starts it, for a tenant."""
    over, threads, results = threading.Event(), [], []

    def send(app):
        while not over.wait(0.5):
            results.append(app.solve(f"What is {len(results)} + 2?")["status"])

    def start(app):
        threads.append(threading.Thread(target=send, args=(app,)))
        threads[-1].start()

    yield start
    over.set()
    for thread in threads:
        thread.join()
    assert set(results) == {"done"}


@pytest.mark.parametrize("tenant", ["desktop", "phone"])
def test_lead_makes_tries_runs_and_edits_a_job(browser, link, pool, server, traffic, tenant):
    server.script = careful
    traffic(own := as_tenant(pool, tenant))
    home, secret = link.partition("#")[0], make_token(pool, f"lead-{tenant}", "admin", tenant)
    with open_tab(browser, f"{home}#key={secret}", PHONE if tenant == "phone" else DESKTOP) as page:
        visit(page, "jobs")
        press(page, "New job")
        upload(page, {"labelled.xlsx": b"no workbook"})
        expect(page.get_by_text("it is damaged")).to_be_visible()
        upload(page, {"labelled.xlsx": workbook()})
        expect(page.get_by_text("has 20 rows")).to_be_visible()
        pick(page, "Message columns", "Customer says")
        pick(page, "Label column", "Team")
        expect(page.get_by_text("4 labels: billing, late_delivery")).to_be_visible()
        page.get_by_label("Name").fill("triage")
        page.get_by_label("Instruction").fill("Rout this ticket.")
        assert page.locator(".view img, .view b").count() == 0
        assert_fits(page)
        press(page, "Create the job")
        expect(page.locator(".job .heading")).to_contain_text("version 1")
        expect(page.get_by_text("Try a message")).to_be_visible()
        assert own.get("/v1/cases", job="triage")["total"] == 20
        assert pool.get("/v1/definitions") == []

        page.get_by_label("Message", exact=True).fill("Hello, the invoice is too high!")
        press(page, "Answer it")
        expect(page.locator(".answer")).to_have_text("billing")

        server.script = gate = Gate(careful, lambda request: "zebra" in request.text)
        try:
            upload(page, {"inbox.csv": inbox()})
            expect(page.get_by_text("has 4 rows")).to_be_visible()
            press(page, "Answer the rows")
            expect(page.get_by_text("3 of 4 rows done")).to_be_visible()
            visit(page, "tasks")
        finally:
            gate.open()
        visit(page, "jobs/triage")
        with page.expect_download() as download:
            press(page, "Download the answers")
        assert download.value.suggested_filename == "inbox-answers.csv"
        rows = list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))
        assert [row["text"] for row in rows] == ["'=1+1", *INBOX[1:]]
        assert {(row["answer"], row["job"]) for row in rows} == {("billing", "triage")}

        expect(page.get_by_label("Instruction")).to_have_value("Rout this ticket.")
        page.get_by_label("Instruction").fill(MENDED)
        page.get_by_label("Error bound").fill("5")
        press(page, "Try the change")
        expect(page.locator(".verdict")).to_contain_text("The change is better. +75.0 points")
        assert own.get("/v1/jobs/triage")["version"] == 1
        assert_fits(page)
        press(page, "Apply it")
        expect(page.locator(".job")).to_contain_text("errors are under 5%")
        assert own.get("/v1/jobs/triage")["instruction"] == MENDED
        press(page, "Return to version 1")
        press(page, "Return to it")
        expect(page.get_by_label("Instruction")).to_have_value("Rout this ticket.")

        for right in ("billing", "login_problem"):
            own.solve("Do you sell hats?", job="triage", reference=right, structure="voting")
        page.evaluate("key => announce(key)", make_token(pool, f"ann-{tenant}", "review", tenant))
        expect(page.locator("header")).to_contain_text(f"ann-{tenant}")
        expect(page.get_by_text("in use")).to_be_visible()
        expect(page.locator(".models")).to_contain_text("50% of 2")
        assert_fits(page)
        expect(page.get_by_text("Edit the job")).to_be_hidden()
        expect(page.get_by_text("Return to version")).to_have_count(0)


@pytest.mark.parametrize("device", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_documents_are_uploaded_together_and_their_rows_are_corrected_in_a_table(
    browser, link, pool, server, device
):
    tenant = f"bills-{device['viewport']['width']}"
    server.script = lambda request: {"answer": invoice(3)}
    own = as_tenant(pool, tenant)
    own.http.put("/v1/jobs/bills", json={"schema": invoice_schema()}).raise_for_status()
    home, secret = link.partition("#")[0], make_token(pool, f"of-{tenant}", "review", tenant)
    with open_tab(browser, f"{home}#key={secret}", device) as page:
        visit(page, "jobs/bills")
        upload(page, {"a.txt": bytes(6_000_000), "b.txt": bytes(6_000_000)})
        expect(page.get_by_text("Split yours")).to_be_visible()
        labelled = {"a.pdf": pdf("Invoice A"), "a.json": json.dumps(invoice(1)).encode()}
        upload(page, labelled | {"b.txt": b"Invoice B", "scan.pdf": pdf("")})
        expect(page.get_by_text("has 2 rows")).to_be_visible()
        expect(page.get_by_text("scan.pdf is refused")).to_be_visible()
        assert_fits(page)
        press(page, "Store as examples")
        expect(page.get_by_text("Stored 1 example.")).to_be_visible()
        upload(page, {"c.pdf": pdf("Invoice INV-7, due on 14 March 2025, for three parts")})
        expect(page.get_by_text("has 1 row")).to_be_visible()
        press(page, "Answer the rows")
        expect(page.get_by_text("1 of 1 row done")).to_be_visible()

        visit(page, "review")
        task_id = page.locator(".task-id").inner_text()
        assert_fits(page)
        page.get_by_label("items[0].qty").fill("9")
        page.get_by_label("Remove items[1]").check()
        for column, text in {"name": "100", "qty": "1", "price": "2.5"}.items():
            page.get_by_label(f"items[3].{column}").fill(text)
        press(page, "Send the correction")
        expect(page.locator(".reviewed")).to_have_text("1")
    first, _, last = invoice(3)["items"]
    label = json.loads(until(lambda: own.get(f"/v1/tasks/{task_id}/details")["label"]))
    assert label["items"] == [first | {"qty": 9}, last, {"name": "100", "qty": 1, "price": 2.5}]
