"""The `flexlite` command."""

import sys

from . import _native


def main() -> int:
    # `bench --compare` starts the command again. -P keeps the working folder off its import path.
    isolated = ["-P"] if sys.version_info >= (3, 11) else []
    restart = [sys.executable, *isolated, "-m", "flexlite"]
    return _native.main(["flexlite", *sys.argv[1:]], restart)


if __name__ == "__main__":
    sys.exit(main())
