import pytest

from evomesh.config.settings import Settings, load_settings
from evomesh.errors import UserError
from evomesh.records import Agent, LifecycleState
from evomesh_lifecycle.founding import deal_models, follow_plan


@pytest.fixture
def toml(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "evomesh.toml"


def test_variables_win_over_the_file_even_one_saved_with_a_byte_order_mark(toml, monkeypatch):
    toml.write_text('rounds = 2\r\nstructure = "debate"\r\n', encoding="utf-8-sig")
    monkeypatch.setenv("EVOMESH_ROUNDS", "3")
    assert (load_settings().rounds, load_settings().structure) == (3, "debate")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("round = 2", "round: unknown field"), ("preset = 'x'", "preset"), ("rounds =", "line 1")],
)
def test_bad_setting_is_named(toml, text, cause):
    toml.write_text(text + "\n")
    with pytest.raises(UserError, match=cause):
        load_settings()


def test_models_with_no_count_share_the_rest_of_the_pool(toml):
    entry = "[[models]]\nname = '{0}'\nmodel = '{0}'\n"
    toml.write_text(entry.format("a") + "agents = 5\n" + entry.format("b") + entry.format("c"))
    assert load_settings().founders() == {"a": 5, "b": 8, "c": 7}


def test_new_plan_moves_as_few_agents_as_it_can():
    living = {"a1": "x", "a2": "x", "a3": "y"}
    dealt = deal_models(living, ["a4", "a5"], {"x": 1, "y": 1, "z": 2}, size=4)
    assert dealt == {"a1": "x", "a3": "y", "a2": "z", "a4": "z"}


def test_smaller_plan_dismisses_nobody_once_the_pool_has_learned():
    agents = {name: Agent(id=name, model="x") for name in ("a1", "a2", "a3")}
    for graded, size in {0: 1, 9: 3}.items():
        _, living, _ = follow_plan(
            LifecycleState(plan={"x": 3}, born=3, graded=graded), agents, {"y": 1}
        )
        assert [agent.model for agent in living] == ["y"] * size


def test_one_price_calls_for_all():
    priced = {"name": "a", "model": "a", "price": {"input": 1, "output": 2}}
    with pytest.raises(ValueError, match="model 'b' needs a price"):
        Settings(models=[priced, {"name": "b", "model": "b"}])
