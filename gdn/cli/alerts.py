"""List the alerts in a monitor's store that have not arrived, with the receivers' replies.

The exit status is 1 while any is rejected. The monitor may be running.

  gdn alerts monitor.db
  gdn alerts monitor.db --resend
"""

from gdn.cli.command import Args
from gdn.cli.parameters import Argument, Option
from gdn.cli.printing import printable

PARAMETERS = [Argument("store"), Option("--resend", None, "queue the rejected alerts again")]


def run(args: Args) -> int:
    from gdn.live import Store
    from gdn.phrases import counted

    store = Store(args.store)
    if args.resend:
        count = store.resend_alerts()
        when = "" if store.status().running else " for the next `gdn watch`"
        print(f"Queued {counted(count, 'alert')} again{when}." if count else "None is rejected.")
        return 0
    alerts = store.alerts()
    print(f"{counted(len(alerts), 'alert')} not delivered:" if len(alerts) else "No alert waits.")
    for alert in alerts.itertuples():
        line = f"  {alert.state:<8}  {alert.receiver}  incident {alert.incident} {alert.event}"
        print(printable(f"{line}  {alert.reply}".rstrip()))
    if rejected := bool((alerts["state"] == "rejected").any()):
        print(f"To send the rejected ones again: gdn alerts {args.store} --resend")
    return int(rejected)
