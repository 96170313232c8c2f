from evomesh.config.settings import Settings
from evomesh.records import Agent, Competence, NicheRecord
from evomesh_codream.dreamer import most_accurate
from evomesh_codream.playbook import MOST_CHARACTERS, MOST_LINES, Edit, edited


def edit(lesson, *drop):
    return Edit(cause="", lesson=lesson, drop=list(drop))


def test_edit_adds_one_line_and_drops_at_most_two():
    assert edited(["A.", "B.", "C."], edit("D\nand E.", "- a.", "B.", "C.")) == ("C.", "D and E.")
    assert edited(["Mind the gap."], edit("mind  the gap.")) is None
    assert edited(["A."], edit("", "A.")) is None


def test_playbook_stays_short():
    assert len(edited([f"Rule {n}." for n in range(MOST_LINES)], edit("New."))) == MOST_LINES
    assert edited(["x" * MOST_CHARACTERS, "B."], edit("New.")) == ("B.", "New.")


def test_most_accurate_model_dreams_and_one_lucky_task_is_no_record():
    agents = {
        a: Agent(id=a, model=m) for a, m in (("a01", "weak"), ("a02", "lucky"), ("a03", "best"))
    }
    known = {"a01": (0.4, 50), "a02": (1, 1), "a03": (0.8, 20)}
    record = NicheRecord(
        competence={a: Competence(value=v, tasks=n) for a, (v, n) in known.items()}
    )
    assert most_accurate(agents, record, Settings()) == "a03"
