"""Each program in tests/clients, given nothing but the pool's address and key."""

import subprocess

import pytest

from tests.support.manual import ROOT
from tests.support.scripted_model import tool_call
from tests.support.scripts import agreeable

PYTHON = ROOT / ".tools/clients/bin/python"
PROGRAMS = sorted(ROOT.glob("tests/clients/with_*.py"))

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not PYTHON.exists(), reason="`make clients` installs these libraries"),
]


def assistant(request):
    if request.tool_results:
        return request.tool_results[0]
    if request.tools:
        return tool_call(next(iter(request.tools)), number=1)
    return agreeable(request, {"number": 1}) if request.schema else "Hello."


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_library_gets_text_structured_output_and_tool_calls(pool, model, program, tmp_path):
    model.script = assistant
    url = str(pool.http.base_url.join("/v1"))
    key = pool.secret("gateway", "token")
    variables = {"OPENAI_BASE_URL": url, "OPENAI_API_BASE": url, "OPENAI_API_KEY": key}
    variables["HOME"] = str(tmp_path)
    done = subprocess.run([PYTHON, program], env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert any(request.tools for request in model.requests)
