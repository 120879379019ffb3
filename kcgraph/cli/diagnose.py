"""``kcgraph diagnose``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from kcgraph.cli.options import add_log_options, log_options, show_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", help="the --out folder of kcgraph learn")
    parser.add_argument("--student", metavar="ID", help="one student (default: the class, by root cause)")
    parser.add_argument("--kc", help="explain only this KC, given by its id or name")
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument("--log", nargs="+", help="diagnose the students of this log, without learning again")
    add_log_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.diagnose import diagnose

    diagnosis = diagnose(args.run, args.student, kc=args.kc, log=args.log, **log_options(args))
    if args.json:
        show_json(asdict(diagnosis))
    else:
        print(diagnosis.summary())
