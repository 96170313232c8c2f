"""What each program asks, and what the scripted model behind the pool answers."""

from pydantic import BaseModel


class Order(BaseModel):
    number: int


QUESTION = "Where is order 1?"
GREETING = "Hello."
ORDER = Order(number=1)
STATUS = "Order 1 has been shipped."


def get_order(number: int) -> str:
    """Look up an order."""
    return f"Order {number} has been shipped."
