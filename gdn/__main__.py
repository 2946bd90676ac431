"""`python -m gdn`, the same as the `gdn` command."""

import sys

from gdn.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
