"""`python -m gdn`, the same as the `gdn` command."""

import sys

from gdn.cli.main import console

if __name__ == "__main__":
    sys.exit(console())
