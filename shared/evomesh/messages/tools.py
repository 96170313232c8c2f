"""What an agent asks of a tool server, and what it hears back."""

from evomesh.data import Data
from evomesh.tools import Tool, ToolCall


class ToolRequest(Data):
    """A call, or with none a request for the server's tools. It is sent again until answered."""

    id: str
    tenant: str
    niche: str
    task: str
    run: int
    call: ToolCall | None = None
    earlier_calls: int = 0  # how often this member has called this tool in this task


class ToolReply(Data):
    id: str
    tools: tuple[Tool, ...] = ()
    text: str = ""  # the result, for the model to read
    failure: str | None = None  # why there is none, which is no agent's fault
