"""The dashboard's server."""

from functools import partial
from pathlib import Path

import nicegui
import uvicorn
from fastapi import FastAPI, Response
from fastapi.staticfiles import StaticFiles
from nicegui import run, ui
from starlette.formparsers import MultiPartParser
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from evomesh.config.paths import SIGN_IN_KEY, TOKEN
from evomesh.config.settings import Settings
from evomesh.identities import DASHBOARD
from evomesh.runtime.watchdog import Watchdog
from evomesh_dashboard.files.reading import MOST_BYTES, MOST_FILES
from evomesh_dashboard.frame import Frame
from evomesh_dashboard.sign_in import SignIn

STATIC = Path(__file__).with_name("static")
# The page can reach no other host, and no other page can frame it. Vue needs the two `unsafe`s.
POLICY = "default-src 'self' data: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'none'"
HEAD = """
<link rel="stylesheet" href="/static/frame.css">
<link rel="stylesheet" href="/static/content.css">
<link rel="stylesheet" href="/static/review.css">
<link rel="stylesheet" href="/static/phone.css">
<script src="/static/address.js"></script>
<script src="/static/forms.js"></script>
<script src="/static/review.js"></script>
"""


def serve(settings: Settings) -> None:
    secret = partial(settings.folder.secret, DASHBOARD)
    sign_in = SignIn(settings.address("gateway"), secret(SIGN_IN_KEY), secret(TOKEN))
    app = FastAPI(openapi_url=None)
    # An upload stays in memory, since `forget` could not reach a temporary file.
    MultiPartParser.spool_max_size = largest_body = MOST_BYTES + 1000 * MOST_FILES
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=largest_body)
    app.mount("/static", StaticFiles(directory=STATIC))

    @app.get("/healthz")
    async def healthz() -> Response:
        return Response()

    @ui.page("/")
    def page() -> None:
        ui.add_head_html(HEAD)
        Frame(sign_in)

    watchdog = Watchdog(settings)
    nicegui.app.on_startup(watchdog.note_started)
    nicegui.app.on_startup(watchdog.run)
    run.process_pool_start_method = "fork"  # no worker is used, yet "spawn" starts a process
    ui.run_with(
        app,
        title="evomesh",
        favicon=STATIC / "icon.svg",
        tailwind=False,
        binding_refresh_interval=None,  # nothing is bound, so an unwatched dashboard is idle
        reconnect_timeout=30,  # it sets the ping's timeout, which a busy browser must not miss
        message_history_length=0,  # a page that lost its connection loads afresh
        gzip_middleware_factory=None,
        show_welcome_message=False,
    )
    host, port = _where(settings)
    headers = [("Content-Security-Policy", POLICY)]
    uvicorn.run(app, host=host, port=port, headers=headers, log_config=None, access_log=False)


def _where(settings: Settings) -> tuple[str, int]:
    if settings.dashboard_url:  # a container, whose port compose publishes on loopback
        return settings.host, settings.port
    return "127.0.0.1", int(settings.address("dashboard").rpartition(":")[2])
