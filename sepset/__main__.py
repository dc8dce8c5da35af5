"""`python -m sepset` is the `sepset` command."""

import sys

from sepset.cli import main

if __name__ == "__main__":
    sys.exit(main())
