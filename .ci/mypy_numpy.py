"""A mypy plugin that types an array's subscripts by NumPy's signatures for arrays of any rank.

NumPy 2.6 has 63 signatures for a subscript, most for one rank each, and mypy checks the index anew against
every one. So `a[b[:, 0]]` takes it over a second, and each further level a hundred times as long.
"""

from mypy.nodes import Decorator, OverloadedFuncDef
from mypy.plugin import Plugin


class AnyRank(Plugin):
    def get_customize_class_mro_hook(self, fullname):
        """The one hook that comes before a class's body is analysed."""
        return keep_general_subscripts if fullname == "numpy.ndarray" else None


def keep_general_subscripts(context):
    for method in context.cls.defs.body:
        if isinstance(method, OverloadedFuncDef) and method.name == "__getitem__":
            method.items = list(filter(suits_any_array, method.unanalyzed_items))
            method.unanalyzed_items = method.items.copy()


def suits_any_array(signature: Decorator):
    return signature.func.arguments[0].type_annotation is None


def plugin(version):
    return AnyRank
