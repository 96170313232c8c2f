"""Invoices with line items."""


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
