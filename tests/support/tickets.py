"""A made-up support desk: tickets to route, and orders to read."""

from itertools import product

from tests.support.scripts import agreeable

TOPICS = {
    "billing": ("the invoice is too high", "the invoice came twice"),
    "late_delivery": ("the parcel is late", "the parcel has been stuck for a week"),
    "login_problem": ("my password fails", "my password has expired"),
    "refund_request": ("I want a refund", "please refund the broken kettle"),
}
OPENINGS = ("Hello,", "Good morning,", "Urgent:", "Sorry to ask, but", "Once again,")
ROUTING = {"instruction": "Route this ticket.", "choices": list(TOPICS), "niche": "tickets"}
EXAMPLES = [
    {"prompt": f"{opening} {text}.", "reference": label, **ROUTING}
    for label, texts in TOPICS.items()
    for opening, text in product(OPENINGS, texts)
]
ORDER = {"item": "kettle", "count": 2, "customer": {"name": "Ada", "postcode": None}}
_TEXT = {"type": ["string", "null"]}
_CUSTOMER = {"type": ["object", "null"], "properties": {"name": _TEXT, "postcode": _TEXT}}
_FIELDS = {"item": _TEXT, "count": {"type": "integer"}, "customer": _CUSTOMER}
_FIELDS |= {"gift": {"type": "boolean"}}
ORDERS = {"schema": {"type": "object", "properties": _FIELDS}, "niche": "orders"}


def desk(request):
    """Reads every order alike, and gives every ticket the first choice."""
    return {"answer": ORDER} if "postcode" in str(request.schema) else agreeable(request)
