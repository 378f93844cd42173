"""Where the command line starts. Ctrl-C may come before Typer is there to catch it."""

import sys


def main() -> None:
    try:
        from iris_calib import cli

        cli.main()
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
