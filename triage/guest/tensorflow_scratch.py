"""Keeps the toolkit's TensorFlow loader inside the job's folder.

It writes to fixed names in /tmp, which a confined job may not do, and in which two unconfined jobs would
read each other's graphs.
"""

import os
from typing import Any


def warm_up() -> None:
    from tensorflow.python.lib.io.file_io import FileIO

    opened = FileIO.__init__

    def in_scratch(self: Any, name: Any, *arguments: Any, **keywords: Any) -> None:
        folder, base = os.path.split(name)
        opened(self, base if folder == "/tmp" else name, *arguments, **keywords)

    FileIO.__init__ = in_scratch
