"""Names each document that a command leaves out."""

from evomesh_cli.output.terminal import aside, say


class Refusals:
    count = 0

    def tell(self, refusal: str) -> None:
        self.count += 1
        say(refusal, console=aside)
