"""Runs one small program in the sandbox, for `evomesh doctor`. If it cannot, says why."""

import asyncio
import sys

from evomesh.errors import UserError
from evomesh_grader.sandbox.job import GradedProgram
from evomesh_grader.sandbox.run import first_failure

if __name__ == "__main__":
    try:
        sys.exit(
            asyncio.run(first_failure(GradedProgram([], "four = 2 + 2", ["assert four == 4"])))
        )
    except UserError as error:
        sys.exit(str(error))
