"""A task's way from its fields to a grade, without the bus."""

from evomesh.grading.expectation import answer_form, answer_key
from evomesh.task import Task
from evomesh_grader.graders.builtin import grade


async def graded(reply, judge=None, prompt="A question.", **fields):
    task = Task(prompt=prompt, **fields)
    return await grade(reply, answer_key(task), answer_form(task), task.prompt, judge)


async def reward(reply, **fields):
    return (await graded(reply, **fields)).reward
