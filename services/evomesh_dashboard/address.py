"""What follows the # in the page's address: a view, its subject, and its search and filters."""

import json
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

from nicegui import ui


def link(path: str, /, **query: object) -> str:
    given = urlencode({name: value for name, value in query.items() if value})
    return f"#/{path}?{given}" if given else f"#/{path}"


@dataclass
class Address:
    view: str
    subject: str  # such as the a07 of #/pool/a07
    query: dict[str, str]
    visit: int  # the browser's count of its moves

    @classmethod
    def parse(cls, text: str, visit: int) -> "Address":
        path, _, query = text.partition("?")
        view, _, subject = path.partition("/")
        return cls(view, subject, dict(parse_qsl(query)), visit)

    def remember(self, **query: object) -> None:
        """Writes the view's state into the address, so that Back and a reload return to it."""
        self.query |= {name: str(value or "") for name, value in query.items()}
        target = link("/".join(filter(None, (self.view, self.subject))), **self.query)
        ui.run_javascript(f"remember({self.visit}, {json.dumps(target)})")
