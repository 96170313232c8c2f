"""The operator's views in real Chromium. One pool and one tab serve every test."""

import contextlib
import json
import re

import pytest
from playwright.sync_api import expect

from evomesh.records import AgentStatus, Isolation
from evomesh.storage.tables import AGENT_STATUSES
from tests.support.browser import PHONE, assert_fits, open_tab, press, visit
from tests.support.pools import until
from tests.support.scripts import COLOURS, Gate, agreeable

pytestmark = pytest.mark.slow
MARKUP = '<img src="x" onerror="window.ran = 1"><b>bold</b> {{ 7 * 7 }}'
REFRESH = """(box, [before, after]) => {
    const {props} = mounted_app.elements[parseHtmlId(box.id)];
    props.innerHTML = props.innerHTML.replace(before, after);
}"""
CHART = "name => getElement(document.querySelector(`.${name} .nicegui-echart`) ?? 0)?.chart"


@pytest.fixture(scope="module")
def tab(browser, link):
    with open_tab(browser, link) as opened:
        expect(opened.get_by_text("All services are healthy")).to_be_visible()
        yield opened


@pytest.fixture
def page(tab, pool, server):
    server.script = agreeable
    yield tab
    pool.settle()
    assert tab.mishaps == []


def pick(page, label, option):
    page.get_by_role("combobox", name=label).fill(option)
    page.get_by_role("option", name=option).click()


def series(page, chart):
    read = f"name => ({CHART})(name)?.getOption()?.series"
    return until(lambda: page.evaluate(read, chart))


def edges_from(page, agent):
    return [edge for edge in series(page, "mesh")[0]["links"] if edge["source"] == agent]


def node(page, agent):
    return next(node for node in series(page, "mesh")[0]["data"] if node["name"] == agent)


@contextlib.contextmanager
def on_record(pool, agent, status):
    """Changes the status that the gateway reads. With none, the agent is not yet admitted."""
    store, key = pool.store("meta_sag"), AGENT_STATUSES.key
    pool.stop("meta_sag")  # or it would put that right
    before = store.hget(key, agent)
    store.hset(key, agent, status.model_dump_json()) if status else store.hdel(key, agent)
    try:
        yield
    finally:
        store.hset(key, agent, before)
        pool.start("meta_sag")
        pool.wait_until_healthy()


def test_empty_pool_says_what_each_view_will_show(page):
    for view, words in {
        "tasks": "No tasks to show",
        "review": "Nothing needs review",
        "jobs": "No figures yet",
        "learning": "No results yet",
        "competence": "No records yet",
        "lineage": "5 founders, unchanged",
        "lessons": "No lessons to show",
        "changes": "No decisions yet",
        "pool": "5 agents, 0 edges",
    }.items():
        page.get_by_role("link", name=view.title(), exact=True).click()
        expect(page.get_by_text(words)).to_be_visible()


def test_nobody_gets_in_without_the_link(browser, link):
    address, heard = link.partition("#")[0], []
    with browser.new_page() as stranger:
        stranger.on("websocket", lambda line: line.on("framereceived", lambda x: heard.append(x)))
        stranger.goto(f"{address}#/services")
        expect(stranger.get_by_text("You are not signed in")).to_be_visible()
        stranger.goto(f"{address}#key={'0' * 64}")
        expect(stranger.get_by_text("does not sign in")).to_be_visible()
        assert not any("healthy" in frame or "a01" in frame for frame in heard)
        stranger.goto(link)
        expect(stranger.get_by_text("5 agents")).to_be_visible()

        stranger.goto(f"{address}#key={'0' * 64}")  # an old link
        expect(stranger.get_by_text("You stay signed in")).to_be_visible()
        stranger.reload()
        press(stranger, "Sign out")
        expect(stranger.get_by_text("You are not signed in")).to_be_visible()
        assert stranger.evaluate("localStorage.length") == 0


def test_submitted_task_opens_its_conversation_with_markup_as_text(page, pool, server):
    server.script = lambda request: agreeable(request, MARKUP)
    visit(page, "tasks")
    press(page, "New task")
    press(page, "Submit")
    expect(page.get_by_text("prompt: must not be blank")).to_be_visible()
    page.get_by_label("Prompt").fill(f"Repeat {MARKUP}")
    page.get_by_label("Niche", exact=True).fill(MARKUP)
    page.get_by_label("Structure").fill("debate")
    page.get_by_role("button", name="Submit").dblclick()
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    expect(page.locator(".asked")).to_have_text(f"Repeat {MARKUP}")
    expect(page.locator(".turn.message .words")).to_have_text([f"Answer: {MARKUP}"] * 3)
    assert page.locator(".view img, .view b").count() == 0
    assert len(pool.get("/v1/tasks")) == 1
    expect(page.locator(".turn .badge").first).to_have_text("leader")

    page.get_by_label("Right answer").fill("<i>no</i>")
    press(page, "It was right")
    expect(page.get_by_text("You have typed another answer")).to_be_visible()
    press(page, "Send the correction")
    expect(page.locator("dd.label")).to_have_text("<i>no</i>")
    expect(page.locator("dd .badge.bad")).to_have_text("0%")
    pool.learn(f"Say {MARKUP}", niche=MARKUP, reference="no")  # a lone correction earns no record
    pool.solve(f"Sort {MARKUP}", niche=MARKUP, instruction=MARKUP, choices=[MARKUP, "no"])
    pool.settle()
    for view in ("review", "jobs", "learning", "competence", "lessons", "tasks"):
        visit(page, view)
        expect(page.get_by_text(MARKUP).first).to_be_visible()
        assert page.locator(".view img, .view b, .view td i").count() == 0
    page.get_by_role("link", name="Repeat").click()
    expect(page.locator(".answer")).to_contain_text(MARKUP)
    assert page.evaluate("window.ran") is None


def test_late_feedback_moves_the_accuracy_of_its_niche_and_adds_no_task(page, pool):
    task = pool.solve("2 + 2?", niche="late", reference="4", structure="voting")
    pool.settle()  # a result is announced before it is counted
    visit(page, f"tasks/{task['id']}")
    press(page, "It was wrong")
    until(lambda: pool.get("/v1/progress")["niches"]["late"]["reward"] == 0)
    tokens = sum(task["tokens"].values())
    visit(page, "learning")
    expect(page.get_by_role("row", name="late")).to_have_text(
        re.compile(rf"1\s+1\s+0\s+0%\s+{tokens}")
    )
    for chart, value in (("accuracy", 0), ("tokens", tokens)):
        [[point]] = [one["data"] for one in series(page, chart) if one["name"] == "late"]
        assert point["value"] == value
        assert ", from 1 " in point["name"]
    pick(page, "Chart one job", "late")
    until(lambda: {one["name"] for one in series(page, "tokens")} <= {"late", "all jobs"})


def test_second_feedback_asks_before_it_replaces_the_first_and_can_be_undone(page, pool):
    task = pool.solve("The sky?", reference="red", **COLOURS)["id"]
    visit(page, f"tasks/{task}")
    expect(page.locator("dd.reference")).to_have_text("red")
    press(page, "blue")
    expect(page.locator(".history li")).to_contain_text(["Right answer: blue"])
    press(page, "It was wrong")
    expect(
        page.get_by_text("replaces the feedback from admin, which gave the answer blue")
    ).to_be_visible()
    press(page, "Replace it")
    expect(page.locator(".history .badge")).to_have_text(["stands", "replaced"])
    page.get_by_role("button", name="Undo").first.click()
    expect(page.locator(".history .badge")).to_have_text(["undone", "stands"])
    expect(page.locator("dd.label")).to_have_text("blue")


def test_lesson_credits_its_corrector_is_linked_from_its_reader_and_can_be_deleted(page, pool):
    pool.tell(pool.solve("Colour of grass?", niche="grass", **COLOURS)["id"], reference="green")
    pool.settle()
    [lesson] = [
        one for one in pool.get("/v1/lessons", niche="grass") if one["kind"] == "correction"
    ]
    reader = pool.solve("Colour of wet grass?", niche="grass", **COLOURS)
    visit(page, f"tasks/{reader['id']}")
    page.get_by_role("link", name=lesson["id"]).first.click()
    expect(page.locator(".lessons li")).to_contain_text("From feedback by admin")
    expect(page.locator(".lessons li")).to_contain_text("behind 1 answer")
    press(page, "Delete")
    press(page, "Delete it")
    expect(page.get_by_text("No lesson has the id")).to_be_visible()


def test_failed_task_can_be_retried_and_a_freeze_shows_in_the_header(page, pool, server):
    server.script = lambda request: ""
    failed = pool.solve("Say nothing.", structure="voting")
    server.script = agreeable
    pool.post("/v1/freeze")
    visit(page, f"tasks/{failed['id']}")
    press(page, "Retry")
    expect(page.locator(".answer")).to_contain_text("4")
    expect(page.locator("header")).to_contain_text("Frozen")
    pool.post("/v1/thaw")


def test_open_list_of_agents_stays_put_while_the_pool_grows(page, pool):
    with on_record(pool, "a01", None):
        visit(page, "pool")
        expect(page.get_by_text("4 agents")).to_be_visible()
        page.get_by_role("combobox", name="Find an agent").fill("a03")
        expect(page.get_by_role("option")).to_have_text(["a03"])
    expect(page.get_by_text("5 agents")).to_be_visible()
    expect(page.get_by_role("option")).to_have_text(["a03"])
    page.get_by_role("option").click()
    expect(page.locator(".agent .title")).to_have_text("a03")
    page.reload()
    expect(page.locator(".agent .title")).to_have_text("a03")


def test_enter_finds_an_agent_and_a_refresh_keeps_the_focus_and_the_scrolling(page):
    visit(page, "pool/a01")
    page.get_by_role("combobox", name="Find an agent").fill("a02")
    page.keyboard.press("Enter")
    expect(page.locator(".agent .title")).to_have_text("a02")
    page.add_style_tag(content=".agent dl { max-height: 60px; overflow: auto }")
    page.get_by_role("button", name="Close").focus()
    page.locator(".agent dl").evaluate("list => list.scrollTop = 20")
    page.locator(".agent").evaluate(REFRESH, ["<dl>", "<p>News</p><dl><dt>More</dt>"])
    expect(page.get_by_role("button", name="Close")).to_be_focused()
    expect(page.locator(".agent dl")).to_have_js_property("scrollTop", 20)
    page.reload()
    expect(page.locator(".agent .title")).to_have_text("a02")


def test_press_counts_though_a_refresh_replaces_its_button_before_the_release(page):
    visit(page, "pool/a02")
    page.get_by_role("button", name="Close").hover()
    page.mouse.down()
    page.locator(".agent").evaluate(REFRESH, ["<button ", "<button title='another' "])
    page.mouse.up()
    expect(page.get_by_text("Latest tasks")).to_be_visible()


def test_move_is_not_undone_by_a_late_word_from_the_old_view(page):
    visit(page, "tasks")
    page.evaluate("location.hash = '#/services'; remember(visit, '#/tasks?text=late')")
    expect(page.locator("nav [aria-current]")).to_have_text("Services")


def test_recovery_of_a_cut_agent_is_not_cancelled_without_a_word(page, pool):
    grounds = Isolation(fault="hangs", reason="It hung.", since=0, next_try=2**40)
    with on_record(pool, "a05", AgentStatus(state="isolated", isolation=grounds)):
        visit(page, "pool/a05")
        expect(page.locator("header")).to_contain_text("1 agent isolated")
        expect(page.locator(".buttons button")).to_have_text(["Restore", "Keep it isolated"])
        press(page, "Keep it isolated")
        expect(page.get_by_text("Your order cancels that")).to_be_visible()
        press(page, "Cancel")
        assert pool.agents()["a05"]["recovers"]


def test_messages_move_and_an_isolated_agent_loses_its_edges(page, pool):
    visit(page, "pool")
    series(page, "mesh")  # messages need a chart to move on
    teams = []

    def messages_after_a_debate():
        teams.append(pool.solve("Anything to say?", structure="debate")["team"])
        return series(page, "mesh")[1].get("data")

    moving = until(messages_after_a_debate)
    places = [agent["value"] for agent in series(page, "mesh")[0]["data"]]
    assert all(end in places for message in moving for end in message["coords"])

    agent = teams[-1][0]
    until(lambda: edges_from(page, agent))
    sound = node(page, agent)
    x, y = page.evaluate(f"at => ({CHART})('mesh').convertToPixel('grid', at)", sound["value"])
    page.locator(".mesh .nicegui-echart").click(position={"x": x, "y": y})
    press(page, "Isolate")
    until(lambda: not edges_from(page, agent))
    assert agent not in {sender for sender, _ in pool.edges()}
    until(lambda: node(page, agent)["itemStyle"]["color"] != sound["itemStyle"]["color"])
    expect(page.get_by_text("isolated (1)")).to_be_visible()

    press(page, "Close")
    expect(page.get_by_text("Latest tasks")).to_be_visible()
    pick(page, "Find an agent", agent)
    press(page, "Restore")
    expect(page.get_by_text("isolated (0)")).to_be_visible()
    assert pool.agents()[agent]["state"] == "active"
    page.get_by_role("link", name="changes about it").click()
    expect(page.get_by_role("row", name=f"isolate {agent}")).to_contain_text("operator ordered")


def test_last_agent_is_not_isolated_without_a_word(page, pool):
    others = ("a02", "a03", "a04", "a05")
    for agent in others:
        pool.post(f"/v1/agents/{agent}/isolate")
    visit(page, "pool/a01")
    press(page, "Isolate")
    expect(page.get_by_text("a01 is the last agent")).to_be_visible()
    press(page, "Cancel")
    for agent in others:
        pool.post(f"/v1/agents/{agent}/restore")
    assert pool.agents()["a01"]["state"] == "active"


def test_traffic_names_the_ends_and_the_task_and_no_words(pool):
    with pool.http.stream("GET", "/v1/traffic") as response:
        lines = response.iter_lines()
        next(lines)
        result = pool.solve("Keep it secret.", structure="debate")
        hop = json.loads(next(line for line in lines if result["id"] in line).removeprefix("data:"))
    assert set(hop) == {"sender", "receiver", "task"}
    assert {hop["sender"], hop["receiver"]} < set(result["team"])


def test_backlog_shows_at_the_service_that_holds_the_task(page, pool, server):
    server.script = gate = Gate()
    try:
        pool.submit("Wait for it.", structure="voting")
        visit(page, "services")
        expect(page.get_by_role("row", name="structures")).to_contain_text("work.assigned: 1")
    finally:
        gate.open()


def test_every_view_fits_a_phone(browser, link, pool):
    task = pool.solve("Is it on the screen?", structure="debate")["id"]
    with open_tab(browser, link, PHONE) as phone:
        for path, part in {
            "pool/a01": ".agent [data-act=isolate]",
            f"tasks/{task}": ".answer",
            "changes": ".change",
            "services": "td",
            "jobs": ".tile",
            "lessons": ".lessons li",
        }.items():
            visit(phone, path)
            expect(phone.locator(part).first).to_be_in_viewport(ratio=1)
            assert_fits(phone)


def test_busy_browser_has_time_to_answer_a_ping(page, link):
    handshake = f"{link.partition('#')[0]}_nicegui_ws/socket.io/?EIO=4&transport=polling"
    assert json.loads(page.request.get(handshake).text()[1:])["pingTimeout"] >= 10_000


def test_unknown_task_is_named(page):
    visit(page, "tasks/nothing")
    expect(page.get_by_text("No task has the id 'nothing'")).to_be_visible()


def test_no_log_holds_a_secret_and_only_loopback_is_served(pool):
    secrets = list((pool.place.home / "secrets/dashboard").iterdir())
    assert {file.name for file in secrets} == {"sign-in-key", "token"}
    logs = "".join(log.read_text() for log in (pool.place.home / "logs").iterdir())
    assert not any(file.read_text() in logs for file in secrets)
    [process] = [one for one in pool.place.processes() if "dashboard" in one.cmdline()]
    listening = [one.laddr for one in process.net_connections() if one.status == "LISTEN"]
    assert listening == [("127.0.0.1", pool.ports["dashboard"])]
    assert process.children() == []
