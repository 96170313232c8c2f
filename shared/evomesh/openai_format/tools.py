"""The caller's tools, as either API writes them."""

from evomesh.errors import UserError
from evomesh.openai_format.conversation import Fields


def toolset(given: Fields) -> Fields | None:
    """Returns the task's `tools`: those that `tool_choice` lets the reply call."""
    functions = _functions(given.get("tools", []), "tools")
    parallel = given.get("parallel_tool_calls", True)
    match given.get("tool_choice", "auto"):
        case "none":
            return None
        case "auto" | "required" as mode:
            pass
        case {"type": "function"} as named:
            functions, mode, parallel = _chosen(functions, [named]), "required", False
        case {"allowed_tools": {"mode": "auto" | "required" as mode, "tools": allowed}} | {
            "mode": "auto" | "required" as mode,
            "tools": allowed,
        }:
            functions = _chosen(functions, allowed)
        case _:
            raise UserError("tool_choice: must be none, auto or required, or name functions")
    if functions:
        return {"functions": functions, "required": mode == "required", "parallel": parallel}
    if mode == "required":
        raise UserError("tool_choice: it requires a tool, but there is none")
    return None


def _chosen(functions: list[Fields], chosen: object) -> list[Fields]:
    names = [function["name"] for function in _functions(chosen, "tool_choice")]
    offered = [function["name"] for function in functions]
    if missing := [name for name in names if name not in offered]:
        raise UserError(f"tool_choice: no tool is named {missing[0]!r:.80}")
    return [function for function in functions if function["name"] in names]


def _functions(tools: object, where: str) -> list[Fields]:
    if not isinstance(tools, list):
        raise UserError(f"{where}: must be a list")
    return [_function(tool, f"{where}[{index}]") for index, tool in enumerate(tools)]


def _function(tool: object, where: str) -> Fields:
    match tool:
        case {"type": "function", "function": {"name": str(name), **rest}} | {
            "type": "function",
            "name": str(name),
            **rest,
        }:
            told = {key: rest[key] for key in ("description", "parameters") if rest.get(key)}
            return {"name": name, **told}
    raise UserError(f"{where}: must be a function with a name; no other kind of tool is served")
