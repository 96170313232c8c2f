"""Invoices with line items, and PDFs."""

from pypdf import PdfWriter
from pypdf.generic import ContentStream, DictionaryObject, NameObject


def invoice_schema(unique=False):
    cells = {"name": {"type": "string"}, "qty": {"type": "integer"}, "price": {"type": "number"}}
    row = {
        "type": "object",
        "properties": cells | {"note": {"type": "string"}},
        "required": [*cells],
    }
    fields = {
        "number": {"type": "string"},
        "due": {"type": "string", "format": "date"},
        "items": {"type": "array", "items": row, "uniqueItems": unique},
    }
    return {"type": "object", "properties": fields, "required": [*fields]}


def invoice(rows):
    items = [{"name": f"Part {n}x", "qty": n % 4 + 1, "price": 1000.5 + n} for n in range(rows)]
    return {"number": "INV-7", "due": "2025-03-14", "items": items}


def write_pdf(path, *pages, password=None):
    def named(**entries):
        return DictionaryObject({NameObject(f"/{key}"): one for key, one in entries.items()})

    writer = PdfWriter()
    font = named(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for text in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, None)
        content.set_data(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = named(Font=named(F=font))
        page.replace_contents(content)
    if password:
        writer.encrypt(password)
    writer.write(path)
