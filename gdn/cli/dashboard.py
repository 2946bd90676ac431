"""Open the dashboard in a browser.

  gdn dashboard                      the sample plant, already scored
  gdn dashboard MODEL DATA...        your data, scored by your model
  gdn dashboard --store monitor.db   a running monitor, live
  gdn dashboard FOLDER               the output of `gdn fleet`

Only this computer can reach it, unless --host says otherwise.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gdn.cli.reading import add_reading_arguments, reading_options
from gdn.errors import InputError
from gdn.files import PathLike

LOOPBACK = "127.0.0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help="a model file or a fleet folder")
    parser.add_argument("data", nargs="*", metavar="DATA", help="files or folders to score")
    parser.add_argument("--store", metavar="FILE", help="the store of `gdn watch`")
    parser.add_argument("--port", type=int, metavar="N", help="default: the first free from 8501")
    parser.add_argument(
        "--host", default=LOOPBACK, metavar="ADDRESS", help="the address to listen on; no login"
    )
    parser.add_argument(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="a name that visitors use for this server, such as a proxy's; may be repeated",
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> None:
    is_folder = args.model is not None and Path(args.model).is_dir()
    launch(
        None if is_folder else args.model,
        args.data,
        store=args.store,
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
