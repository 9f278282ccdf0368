"""Lets `import dgl` come before `import kgdgl`. Every program runs this as it starts, so it loads nothing."""

import sys


class _Finder:
    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> object:
        if name != "dgl":
            return None
        sys.meta_path.remove(cls)  # kgdgl's own finder takes over
        from kgdgl.dgl_hook import Finder

        return Finder.find_spec(name)


def install() -> None:
    if _Finder not in sys.meta_path:  # Python may read a site folder twice
        sys.meta_path.insert(0, _Finder)
