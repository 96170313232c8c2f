"""What a pool has learned, as its HTTP API shows it once learning has caught up."""


def knowledge(pool):
    """Every agent with its records, and every lesson and case, for comparing before and after."""
    pool.settle()
    lessons = pool.get("/v1/lessons", experiences=True, rejected=True)
    for lesson in lessons:
        del lesson["answers"]  # a count of its uses, which goes on when nothing is learned
    return {"agents": pool.agents(), "lessons": {lesson["id"]: lesson for lesson in lessons}}


def load_trial_cases(pool, task):
    """Loads cases enough of the task's job for a trial. With `codream.cluster = 1`, it dreams."""
    job = {name: value for name, value in task.items() if name not in ("id", "tags", "structure")}
    pool.post("/v1/cases", {"cases": [job | {"prompt": f"Case {n}"} for n in range(16)]})


def records(pool, niche):
    """The tasks and the competence of each agent that has a record in the niche."""
    pool.settle()
    agents = [agent for agent in pool.agents().values() if niche in agent["tasks"]]
    return sorted((agent["tasks"][niche], agent["competence"][niche]) for agent in agents)


def seats(pool, niche):
    """How many rewards have counted in the niche: three for each task that a team voted on."""
    return sum(tasks for tasks, _ in records(pool, niche))


def cases(pool, niche):
    """The prompt and the answer of each case that the niche remembers."""
    pool.settle()
    lessons = pool.get("/v1/lessons", niche=niche, experiences=True)
    return {(one["case"]["prompt"], one["case"]["answer"]) for one in lessons if one["case"]}


def answers_held(pool, niche):
    return {answer for _, answer in cases(pool, niche)}
