"""The Shiny app. It renders an analysis into the page's regions, and receives the page's actions."""

import time
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs

import jinja2
from htmltools import HTMLDependency
from shiny import App, Inputs, Outputs, Session, reactive, render, ui
from starlette.requests import Request

from omitype import __version__
from omitype.exceptions import InputError
from omitype.formatting import format_count
from omitype.options import render_flags
from omitype.pipeline import inspection
from omitype.web import controls, messages
from omitype.web.actions import apply_action
from omitype.web.analysis import Analysis
from omitype.web.state import ServerState

# Overrides Shiny's dependency, whose inline script the content security policy forbids.
EMPTY_BUSY_INDICATORS = HTMLDependency("shiny-busy-indicators", "999")
STATIC_DIRECTORY = Path(__file__).parent / "static"
POLL_INTERVAL_SECONDS = 0.1
SCREENS = ("load", "check", "run", "explore", "export", "apply")

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("omitype.web"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.filters.update(format_integer="{:,}".format, format_count=format_count, render_flags=render_flags)
_templates.globals.update(
    messages=messages,
    version=__version__,
    BOOLEAN_TYPE=bool,
    SCREENS=SCREENS,
    SURVIVAL_PARAMETERS=controls.SURVIVAL_PARAMETERS,
    PARAMETER_GROUPS=inspection.get_parameter_groups(),
)


def create_app(state: ServerState) -> App:
    def start_session(input: Inputs, output: Outputs, session: Session) -> None:
        with reactive.isolate():
            query = parse_qs(session.clientdata.url_search().lstrip("?"))
        analysis = state.find_analysis(query.get("analysis", [""])[0]) or state.create_analysis()
        _bind_session(state, analysis, input, output)

    static_assets = {"/static": STATIC_DIRECTORY, "/favicon.ico": STATIC_DIRECTORY / "icon.svg"}
    return App(partial(_render_document, state), start_session, static_assets=static_assets)


def _render_document(state: ServerState, request: Request) -> ui.Tag:
    analysis = state.find_analysis(request.query_params.get("analysis", "")) or state.create_analysis()
    if result := analysis.results.get(request.query_params.get("result", "")):
        analysis.select_result(result)
    head, body = (ui.HTML(_render_template(name, {"state": state, "analysis": analysis})) for name in ("head", "body"))
    return ui.tags.html(ui.tags.head(head, EMPTY_BUSY_INDICATORS), ui.tags.body(body), lang="en")


def _render_template(name: str, context: dict[str, Any]) -> str:
    return _templates.get_template(f"{name}.html").render(context)


def _bind_session(state: ServerState, analysis: Analysis, input: Inputs, output: Outputs) -> None:
    """Connect one page to its analysis. Tasks change the analysis outside Shiny, so it is polled."""
    data_entries, notice = state.list_data_entries(), reactive.value("")
    region_html = {region: reactive.value("") for region in ("steps", *SCREENS)}

    @reactive.poll(lambda: (state.queue.revision, analysis.is_running and int(time.time())), POLL_INTERVAL_SECONDS)
    def build_context() -> dict[str, Any]:
        forms = {
            name: controls.ControlFactory(analysis, file_set) for name, file_set in analysis.inputs.file_sets.items()
        }
        return {"state": state, "analysis": analysis, "data_entries": data_entries, "forms": forms}

    @reactive.effect
    def render_regions() -> None:
        context = build_context() | {"notice": notice()}
        for region, html in region_html.items():
            new_html = _render_template("deleted" if analysis.is_deleted and region in SCREENS else region, context)
            with reactive.isolate():
                if new_html != html():
                    html.set(new_html)

    @reactive.effect
    @reactive.event(input.action)
    async def handle_action() -> None:
        try:
            notice.set("")
            await apply_action(state, analysis, data_entries, input.action())
        except InputError as error:
            notice.set(render_flags(str(error)))
        state.queue.notify_pages()

    def bind_region(region: str) -> None:
        @output(id=f"{region}_region", suspend_when_hidden=False)
        @render.ui
        def _() -> ui.HTML:
            return ui.HTML(region_html[region]())

    for region in region_html:
        bind_region(region)
