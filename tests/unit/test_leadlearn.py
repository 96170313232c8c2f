import pytest

from evomesh.config.method import LeadLearnSettings
from evomesh.records import StructureTry
from evomesh.storage.token_budget import within_share
from evomesh_structures.leadlearn import score_structures, shortlist

RULES = LeadLearnSettings()


def tried(structure, reward, tokens=100):
    return StructureTry(structure=structure, reward=reward, tokens=tokens)


def test_score_is_reward_plus_exploration_less_cost():
    bank = [tried("voting", 0), tried("debate", 1, 200), tried("debate", 1, 200)]
    # The mean is 2/3, and sqrt(ln 4) is 1.1774.
    assert score_structures(["voting", "debate", "new"], bank, RULES) == pytest.approx(
        {
            "voting": 4 / 7 + 0.2 * 1.1774 / 1.4142 + 0.1,
            "debate": 6 / 8 + 0.2 * 1.1774 / 1.7321 - 0.1,
            "new": 2 / 3 + 0.2 * 1.1774,
        },
        abs=1e-4,
    )


def test_of_two_that_do_equally_well_only_the_cheaper_is_offered():
    bank = [tried("debate", 1, 200), tried("voting", 1)] * 10
    assert shortlist(score_structures(["debate", "voting"], bank, RULES), RULES.margin) == [
        "voting"
    ]


def test_empty_bank_leaves_the_whole_choice_to_the_anchor():
    assert shortlist(score_structures(["a", "b"], [], RULES), RULES.margin) == ["a", "b"]


def test_budget_is_a_share_of_all_tokens():
    assert within_share(learning=20, answers=80, share=0.2)
    assert not within_share(learning=21, answers=80, share=0.2)
    assert not within_share(learning=0, answers=80, share=0)
