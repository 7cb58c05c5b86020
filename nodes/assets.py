"""The pack's scripts, help pages and templates, under a folder name that the host's own routes cannot match."""

from pathlib import Path
from urllib.parse import quote

from aiohttp import web

PACK = Path(__file__).absolute().parents[1]  # not resolved: the host names a linked pack after the link


def _serve(routes: web.RouteTableDef, prefix: str, folder: Path) -> None:
    files = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if path.is_file()}

    async def send(request: web.Request) -> web.FileResponse:
        if (path := files.get(request.match_info["file"])) is None:
            raise web.HTTPNotFound
        return web.FileResponse(path)

    name = "".join(f"\\U{ord(letter):08x}" for letter in PACK.name)
    routes.get(f"{prefix}/{{pack:{name}}}/{{file:.+}}")(send)


def add_assets(routes: web.RouteTableDef) -> None:
    """aiohttp compares a static route's escaped prefix with the unescaped path, so `reins (1)` never matches."""
    if quote(PACK.name) != PACK.name:
        _serve(routes, "/extensions", PACK / "js")
        _serve(routes, "/workflow_templates", PACK / "example_workflows")
