"""Learn normal operation from history, and save the model as one file.

No labels are needed. Several files train one model, and no window spans two of them.
Give it every normal way of running, as what the history lacks will alarm.

  gdn fit history.csv --out plant.gdn
  gdn fit year.csv --to 2025-03-31 --out plant.gdn --config plant.toml
  gdn fit 2024/*.csv --out plant.gdn --false-alarm-every 7d --off-when 'pump_speed < 5'
  gdn fit history.csv --out plant.gdn --exclude 2024-03-01 2024-03-04 --input outdoor_temperature
"""

from typing import TYPE_CHECKING, Any

from gdn.cli import modelling
from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.printing import measure, printable
from gdn.cli.reading import PERIOD, READING, print_notes, reading_options
from gdn.files import check_outputs

if TYPE_CHECKING:
    import pandas as pd

MOST_SHOWN = 12
PARAMETERS = [
    Argument("data", nargs=-1, required=True),
    Option("--out", "MODEL", "the model file to write", required=True, own=True),
    *PERIOD,
    modelling.EXCLUDE,
    *modelling.FITTING,
    *READING,
]


def run(args: Args) -> None:
    check_outputs([args.out], [*args.data, args.config.path, *modelling.period_files(args.exclude)])
    from gdn.detector import Detector
    from gdn.history import read_history
    from gdn.tables.errors import naming
    from gdn.tables.origins import source_name
    from gdn.tables.quality import inspect_table

    exclude = modelling.read_period_arguments(args.exclude, args)
    paths, options = args.data, reading_options(args)
    if len(paths) > 1 and (args.start or args.end):
        paths = [path for path in paths if _reaches(path, options)] or paths
    frames = read_history(paths, **options)
    for frame in {tuple(frame.attrs["notes"]): frame for frame in frames}.values():
        print_notes(frame)
    args.config.check_sensors(name for frame in frames for name in frame.columns)
    with naming(source_name(args.data)):
        detector = Detector(**modelling.detector_keywords(args)).fit(frames, exclude=exclude)
    detector.save(args.out)
    findings = inspect_table(max(frames, key=len)).summary()
    print(*findings, *detector.notes_, sep="\n")
    print("", *map(printable, _sight(detector.sensor_info_)), "", sep="\n")
    print(f"Wrote {args.out}. Next: gdn score {args.out} NEW_DATA --out scores.csv")


def _sight(info: "pd.DataFrame") -> list[str]:
    """The smallest offsets that would alarm; of many sensors, the least well watched."""
    seen = info.dropna(subset=["smallest_brief", "smallest_lasting"], how="all")
    shown = seen.sort_values(["barely_watched", "r2"], ascending=[False, True]).head(MOST_SHOWN)
    rows = [("The smallest offset that would alarm", "brief", "lasting")]
    for _, row in seen[seen.index.isin(shown.index)].iterrows():
        brief, lasting = (measure(row[f"smallest_{n}"], row["unit"]) for n in ("brief", "lasting"))
        rows.append((f"  {row['display_name']}", brief, lasting))
    first, second, third = (max(map(len, column)) for column in zip(*rows, strict=True))
    lines = [f"{a:<{first}}  {b:>{second}}  {c:>{third}}" for a, b, c in rows]
    if more := len(seen) - len(shown):
        lines.append(f"  and {more:,} more that are known better")
    return lines


def _reaches(path: str, options: dict[str, Any]) -> bool:
    """Whether a file has rows between --from and --to."""
    from gdn.tables import read_blocks
    from gdn.tables.errors import NoRows

    try:
        return path == "-" or any(map(len, read_blocks(path, **options)))
    except NoRows:
        return False
