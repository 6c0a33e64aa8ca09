#!/usr/bin/env python3
"""Fits every weight in memory/data to one embedding model. docs/fitting.md has the method.

All inputs of the fits come from the built product, so none is computed twice.
"""

from __future__ import annotations

import argparse
import shutil
from pathlib import Path

from fitting import classifier, conversations, memories
from fitting.common import FOLDS, Workshop

STAGES = {
    "classifier": classifier.fit,
    "memories": memories.fit,
    "conversations": conversations.fit,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("yardstick", type=Path, help="holds measure/, histories/ and recall/")
    parser.add_argument("packages", type=Path, help="holds httpx/, commander/ and walkdir/")
    parser.add_argument("--bin", type=Path, default=Path("target/release"))
    parser.add_argument("--work", type=Path, default=Path("target/fit"))
    parser.add_argument("--only", nargs="+", choices=STAGES, default=list(STAGES))
    args = parser.parse_args()
    shop = Workshop(args.bin, args.work, args.yardstick, args.packages)
    for stage in args.only:
        STAGES[stage](shop)
    for name in ("fitted.json", "fitted-words.bin"):
        shutil.copy(shop.weights_folder("all") / name, shop.built_in / name)
    print("Build again to use the weights. To measure a project with weights that never saw it:")
    for fold, histories in FOLDS.items():
        print(f"  AELF_CACHE={shop.cache(fold)} history.py {' '.join(histories)}")


if __name__ == "__main__":
    main()
