"""`python conda.py PLATFORM PREFIX SPEC...` unpacks exactly those packages of conda-forge.

It runs among the build tools, which have rattler.
"""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, Subdir, install


async def unpack(platform: str, prefix: Path, specs: list[str]) -> None:
    gateway, records = Gateway(), []
    for spec in specs:
        found, *_ = await gateway.query(["conda-forge"], [platform], [spec], recursive=False)
        if not found:
            sys.exit(f"conda-forge has no {spec} for {platform}.")
        records.append(found[0])
    await install(records, prefix, platform=Subdir(platform), execute_link_scripts=False)


if __name__ == "__main__":
    asyncio.run(unpack(sys.argv[1], Path(sys.argv[2]), sys.argv[3:]))
    os._exit(0)  # rattler's threads sometimes crash a Python that is shutting down
