"""Say how much space this project's environments and builds take, and remove them.

Results are never touched.
"""

import argparse
from pathlib import Path

from ..errors import UsageError
from ..formatting import counted, value_text
from ..terminal import tell


def add_arguments(parser: argparse.ArgumentParser) -> None:
    places = parser.add_mutually_exclusive_group()
    places.add_argument("--config", type=Path, metavar="FILE", help="only those of this asv configuration")
    places.add_argument("--env-dir", type=Path, metavar="FOLDER", help="only those in this folder")
    places.add_argument("--all", action="store_true", help="also other projects', in kernelwatch's cache")
    parser.add_argument("--dry-run", action="store_true", help="remove nothing")


def run(args: argparse.Namespace) -> int:
    from ..jobs.clean import clean, env_dirs_here

    if args.env_dir and not args.env_dir.is_dir():
        raise UsageError(f"there is no folder {args.env_dir}")
    env_dirs = [args.env_dir] if args.env_dir else env_dirs_here(args.config, everywhere=args.all)
    sizes = []
    for folder, size in clean(env_dirs, removes=not args.dry_run):
        tell(f"{value_text(size, 'bytes'):>9}  {folder}")
        sizes.append(size)
    verb = "Would remove" if args.dry_run else "Removed"
    tell(f"{verb} {counted(len(sizes), 'environment')}, {value_text(sum(sizes), 'bytes')} with the builds.")
    return 0
