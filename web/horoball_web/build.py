"""The build of the app, or of the host alone, as static files that load nothing from elsewhere."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from horoball.app_config import AppConfig
from horoball.errors import ConflictError, RefusedError
from horoball_sdk.browser.host import no_http_url
from horoball_web import archives, toolchain
from horoball_web.app.catalogs import read_catalogs

HOST_FOLDER = "horoball"
"""The folder of a build that holds the host. `openProfile` looks for it beside the page."""
_RECORD = f"{HOST_FOLDER}/files.json"
"""The list of the files that a build wrote, by which the next build knows that it may replace them."""
_TSC = "../node_modules/typescript/bin/tsc"


def build_app(app_json: Path, out: Path, *, brand: Path | None = None) -> Path:
    """Build the installable app for a deployment.

    Args:
        app_json: The operator's app.json. An enrolment code in it is left out of the build.
        out: The folder to write. It must be missing, empty, or hold only an earlier build.
        brand: The file that gives the app's name, colour and icon. By default they are Horoball's.

    Returns:
        The folder `out`.

    Raises:
        HoroballError: NO_HTTP_URL, FOLDER_IN_USE, NO_NODE, or DOWNLOAD_FAILED if a first build has no network.
    """
    from horoball_web.app.pages import write_pages  # noqa: PLC0415  # The host alone needs no image library.

    config = _public_config(app_json)
    with _draft_of(out) as draft, _workspace() as workspace:
        write_pages(
            draft,
            brand=brand,
            policy=content_policy(config),
            history_days=config.history_days,
            money=config.currency,
        )
        _write_host(config, draft / HOST_FOLDER, workspace)
        _bundle(workspace, "app/main.tsx", draft / "app.js", define={"CATALOGS": json.dumps(read_catalogs())})
        files = _files_in(draft)
        version = toolchain.digest_of_all((draft / name).read_bytes() for name in files)
        constants = {"FILES": json.dumps(files), "VERSION": json.dumps(version)}
        _bundle(
            workspace, "app/service-worker.ts", draft / "service-worker.js", format="iife", define=constants
        )
    return out


def build_host(app_json: Path, out: Path) -> Path:
    """Build the host alone, as the folder `horoball` inside `out`, for a page of one's own to import.

    Args:
        app_json: The operator's app.json. An enrolment code in it is left out of the build.
        out: The folder that holds the page. Nothing in it changes but its folder `horoball`.

    Returns:
        The folder `out`.

    Raises:
        HoroballError: As for `build_app`.
    """
    config = _public_config(app_json)
    with _draft_of(out / HOST_FOLDER, record=Path(_RECORD).name) as draft, _workspace() as workspace:
        _write_host(config, draft, workspace)
        _bundle(workspace, "host/index.ts", draft / "index.js")
        toolchain.node(_TSC, "--project", "tsconfig.declarations.json", "--outDir", draft, folder=workspace)
    return out


def content_policy(config: AppConfig) -> str:
    """Return the strictest content security policy under which the host runs, for a header or a meta element."""
    coordinator = urlsplit(config.coordinator.http_url)
    # A policy has no way to name an IPv6 address, so for one it allows the port on any host.
    host = f"*:{coordinator.port or '*'}" if "[" in coordinator.netloc else coordinator.netloc
    return (
        "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; worker-src 'self'; "
        f"connect-src 'self' {coordinator.scheme}://{host}; style-src 'self'; img-src 'self' blob:; "
        "font-src 'self'; manifest-src 'self'; base-uri 'none'; form-action 'none'"
    )


def headers(config: AppConfig) -> dict[str, str]:
    """Return the headers to serve each file of a build with. A worker takes its policy only from its own header."""
    return {
        "Content-Security-Policy": f"{content_policy(config)}; frame-ancestors 'none'",
        "Referrer-Policy": "no-referrer",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "no-cache",
    }


def _public_config(app_json: Path) -> AppConfig:
    config = AppConfig.load(app_json)
    if not config.coordinator.http_url:
        raise no_http_url()
    return replace(config, enrolment_code="")


def _write_host(config: AppConfig, folder: Path, workspace: Path) -> None:
    folder.mkdir(exist_ok=True)
    (folder / "app.json").write_text(config.to_json(), "utf-8")
    archives.write_python(folder, workspace.parent)
    _bundle(workspace, "host/worker/main.ts", folder / "worker.js")


@contextmanager
def _workspace() -> Iterator[Path]:
    """Yield a copy of the TypeScript, in a folder from which the pinned packages are found."""
    with tempfile.TemporaryDirectory(dir=toolchain.node_packages()) as folder:
        ignore = shutil.ignore_patterns("node_modules", "__pycache__")
        for source in toolchain.SOURCE.iterdir():
            if source.name in ("host", "app"):
                shutil.copytree(source, Path(folder) / source.name, ignore=ignore)
            elif source.match("tsconfig*.json") or source.name == "bundle.mjs":
                shutil.copyfile(source, Path(folder) / source.name)
        yield Path(folder)


def _bundle(workspace: Path, entry: str, outfile: Path, **options: object) -> None:
    options |= {"entryPoints": [entry], "outfile": str(outfile)}
    (workspace / "options.json").write_text(
        json.dumps(options)
    )  # The catalogs are too long for a command line.
    toolchain.node("bundle.mjs", "options.json", folder=workspace)


@contextmanager
def _draft_of(out: Path, record: str = _RECORD) -> Iterator[Path]:
    """Yield an empty folder that replaces `out` if the block succeeds. No file but an earlier build's is ever lost."""
    out = out.resolve()
    try:
        built = json.loads((out / record).read_bytes()) if (out / record).is_file() else []
    except ValueError:
        built = []
    if out.is_file():
        raise ConflictError("FOLDER_IN_USE", f"{out} is a file. Choose a folder.")
    if others := sorted(set(_files_in(out)) - {*built, record}):
        message = f"{out} holds {others[0]}, which no build wrote. Choose a new or empty folder."
        raise ConflictError("FOLDER_IN_USE", message)
    try:
        out.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=out, prefix=".draft-")
    except OSError as error:
        raise RefusedError("CANNOT_WRITE", f"Cannot write {out}: {error.strerror}.") from None
    with scratch:
        draft = Path(scratch.name) / "new"
        draft.mkdir()
        yield draft
        (draft / record).write_text(json.dumps(_files_in(draft), indent=2), "utf-8")
        # The folder itself stays, since a server or a shell may be inside it.
        for old in set(out.iterdir()) - {draft.parent}:
            old.rename(draft.parent / f"old-{old.name}")
        for new in list(draft.iterdir()):
            new.rename(out / new.name)


def _files_in(folder: Path) -> list[str]:
    """Return the relative names of a folder's files, without any draft that a killed build left."""
    names = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if not path.is_dir())
    return sorted(name for name in names if not name.startswith(".draft-"))
