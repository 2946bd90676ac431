"""Open the dashboard in a browser.

  gdn dashboard                      the sample plant, already scored
  gdn dashboard MODEL DATA...        your data, scored by your model
  gdn dashboard --store monitor.db   a running monitor, live
  gdn dashboard FOLDER               the output of `gdn fleet`

Only this computer can reach it, unless --host says otherwise.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.reading import READING, reading_options
from gdn.errors import InputError
from gdn.files import PathLike

LOOPBACK = "127.0.0.1"


PARAMETERS = [
    Argument("model", required=False),
    Argument("data", nargs=-1),
    Option("--store", "FILE", "the store of `gdn watch`"),
    Option("--port", "N", "default: the first free from 8501", type=int, own=True),
    Option("--host", "ADDRESS", "the address to listen on; no login", default=LOOPBACK, own=True),
    Option(
        "--allow-host",
        "NAME",
        "a name that visitors use for this server, such as a proxy's; may be repeated",
        multiple=True,
    ),
    Option("--no-browser", None, "only print the address"),
    *READING,
]


def run(args: Args) -> None:
    is_folder = args.model is not None and Path(args.model).is_dir()
    launch(
        None if is_folder else args.model,
        args.data,
        store=args.store if args.model is None or "store" in args.typed else None,
        fleet=args.model if is_folder else None,
        host=args.host,
        port=args.port,
        allow_hosts=args.allow_host,
        browser=not args.no_browser,
        **reading_options(args),
    )


def launch(
    model: PathLike | None = None,
    data: Sequence[PathLike] = (),
    *,
    store: PathLike | None = None,
    fleet: PathLike | None = None,
    host: str = LOOPBACK,
    port: int | None = None,
    allow_hosts: Sequence[str] = (),
    browser: bool = True,
    **reading: Any,
) -> None:
    """Serve the dashboard from this process until it is interrupted."""
    if store is not None and (model or data or fleet):
        raise InputError("a store holds its own model and data; give --store alone")
    if fleet is not None and (model or data):
        raise InputError(f"{fleet}: a fleet folder holds its own data; give the folder alone")

    from gdn.app.server import free_port, serve
    from gdn.app.sources import open_site

    port = free_port(host, port)
    site = open_site(model, data, store=store, fleet=fleet, **reading)
    serve(site, host, port, allow_hosts, browser)
