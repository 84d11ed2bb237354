"""Uploads and downloads. Shiny's own have no size limit, and end with the page's session."""

import secrets
from functools import partial

from starlette.background import BackgroundTask
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, Response
from starlette.routing import Route

from omitype.exceptions import InputError
from omitype.pipeline import results
from omitype.web import messages, samples
from omitype.web.analysis import Analysis
from omitype.web.job_spec import RESULTS_DIRECTORY_NAME
from omitype.web.state import ServerState

# The directory that each archive holds, relative to the output directory, and its name in the archive.
ARCHIVES = {
    "figures.zip": ("figures", "figures"),
    "tables.zip": ("tables", "tables"),
    "model.zip": (results.MODEL_DIRECTORY_NAME, results.MODEL_DIRECTORY_NAME),
    f"{RESULTS_DIRECTORY_NAME}.zip": (".", RESULTS_DIRECTORY_NAME),
}
# The HTML and SVG files of an imported result are untrusted, and are served from the app's origin.
NO_SCRIPT_HEADERS = {"Content-Security-Policy": "sandbox allow-same-origin allow-downloads; script-src 'none'"}


def create_routes(state: ServerState) -> list[Route]:
    return [
        Route("/analyses/{analysis}/uploads/{file_set}", partial(_handle_upload, state), methods=["PUT"]),
        Route("/analyses/{analysis}/results/{result}/{name:path}", partial(_handle_download, state)),
    ]


async def _handle_upload(state: ServerState, request: Request) -> Response:
    analysis, name = _get_analysis(state, request), request.query_params.get("name", "")
    if (file_set := analysis.inputs.file_sets.get(request.path_params["file_set"])) is None:
        raise HTTPException(404)
    # The server reads no more than Content-Length, so that header bounds the size.
    if "content-length" not in request.headers or "transfer-encoding" in request.headers:
        return PlainTextResponse(f"{name}: the upload has no Content-Length.", 411)
    if (size := int(request.headers["content-length"])) > state.max_upload_bytes:
        return PlainTextResponse(f"{name}: {messages.format_size_error(state.max_upload_bytes)}", 413)
    if analysis.is_locked(file_set):
        return PlainTextResponse(f"{name}: {messages.FILES_LOCKED}", 409)
    try:
        await file_set.receive_upload(name, request.stream(), size)
    except (InputError, ClientDisconnect) as error:
        return PlainTextResponse(str(error), 400)
    return Response(status_code=204)


async def _handle_download(state: ServerState, request: Request) -> Response:
    name, result = request.path_params["name"], _get_analysis(state, request).results.get(request.path_params["result"])
    if result is None or not result.directory.exists():
        raise HTTPException(404, messages.RESULT_DELETED)
    if name in ARCHIVES and (directory := result.output_directory / ARCHIVES[name][0]).is_dir():
        if request.method == "HEAD":
            return Response()
        path = state.workspace.temporary_directory / f"{secrets.token_hex(8)}.zip"
        await run_in_threadpool(results.write_archive, directory, path, ARCHIVES[name][1])
        return FileResponse(path, filename=name, background=BackgroundTask(path.unlink, missing_ok=True))
    path = result.directory / name if name == samples.FILE_NAME else result.output_directory / name
    if name in (samples.FILE_NAME, *result.overview.files) and path.is_file():
        return FileResponse(path, headers=NO_SCRIPT_HEADERS)
    raise HTTPException(404, f"This result has no file {name}.")


def _get_analysis(state: ServerState, request: Request) -> Analysis:
    if (analysis := state.find_analysis(request.path_params["analysis"])) is None:
        raise HTTPException(404, messages.ANALYSIS_DELETED)
    return analysis
