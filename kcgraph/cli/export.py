"""``kcgraph export``"""

import sys
from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_status_option
from kcgraph.graphs.export import FORMATS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", help="a run folder, or a map such as prerequisite,dependent rows")
    parser.add_argument("--out", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="default: by the ending of --out")
    add_status_option(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.export import export

    exported = export(args.run, args.out, format=args.format, status=args.status)
    if args.out:
        print(exported.summary())
    else:
        # These formats are UTF-8, whatever the console's encoding is.
        sys.stdout.buffer.write(exported.text.encode("utf-8"))
