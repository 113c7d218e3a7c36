"""`python -m gpugraph`, the same as the `gpugraph` command."""

import sys

from gpugraph.cli import main

if __name__ == "__main__":
    sys.exit(main())
