"""Installs the conda-forge packages named on the command line into ./root."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(specifications: list[str]) -> None:
    downloads = Path("downloads").resolve()
    records = await rattler.solve(
        ["conda-forge"],
        specifications,
        gateway=rattler.Gateway(cache_dir=downloads),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(records, Path("root").resolve(), cache_dir=downloads, show_progress=False)


asyncio.run(install(sys.argv[1:]))
# The library's threads can crash the interpreter while it shuts down.
os._exit(0)
