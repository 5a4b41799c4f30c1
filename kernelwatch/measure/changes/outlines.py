"""What importing a module does, without the parts that change in most commits and steer nothing.

Each could matter to code that inspects the module. An untouched case's one round guards against that.
"""

import ast
import copy
import sys
from collections.abc import Collection

_PLAIN_DECORATORS = ("staticmethod", "classmethod", "property")
_LABELS = ("__all__", "__version__")


class Essence(ast.NodeTransformer):
    """Of one version, beside another that has those `functions` and `words`.

    The functions' bodies must be gone already. A marker tells when one runs that differs in anything.
    """

    def __init__(self, functions: Collection[str], words: Collection[str], is_version_file: bool) -> None:
        self._functions, self._words, self._is_version_file = functions, words, is_version_file
        self._scope = ""

    def of(self, outline: ast.Module) -> ast.Module:
        return self.visit(copy.deepcopy(outline))

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        outer, self._scope = self._scope, f"{self._scope}{node.name}."
        self.generic_visit(node)
        self._scope = outer
        return node

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST | None:
        """A special method changes how its class works by being there."""
        is_decorated = any(ast.unparse(each) not in _PLAIN_DECORATORS for each in node.decorator_list)
        if is_decorated or any(isinstance(each, ast.Call) for each in ast.walk(node.args)):
            return node
        is_kept = self._scope + node.name in self._functions or node.name.endswith("__")
        return ast.Expr(ast.Name(node.name)) if is_kept else None

    visit_AsyncFunctionDef = visit_FunctionDef

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.AST]:
        """One for each name. A name from the standard library that the other never mentions is left out."""
        kept: list[ast.AST] = []
        for alias in node.names:
            source = (
                "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else alias.name
            )
            is_standard = source.partition(".")[0] in sys.stdlib_module_names - {"__future__"}
            name = alias.asname or alias.name.partition(".")[0]
            if not is_standard or name in self._words or name == "*":
                kept.append(type(node)(**{**dict(ast.iter_fields(node)), "names": [alias]}))
        return kept

    visit_ImportFrom = visit_Import

    def visit_Assign(self, node: ast.Assign | ast.AnnAssign | ast.AugAssign) -> ast.AST | None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        is_label = self._is_version_file or all(ast.unparse(each) in _LABELS for each in targets)
        has_call = any(isinstance(each, ast.Call) for each in ast.walk(node))
        return None if is_label and not has_call else node

    visit_AnnAssign = visit_AugAssign = visit_Assign

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if ast.unparse(node.test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING") else node

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        """An attribute's docstring, or `...`."""
        return None if isinstance(node.value, ast.Constant) else node

    def visit_Pass(self, node: ast.Pass) -> None:
        return None


def imports_in(outline: ast.Module) -> set[str]:
    imports = (node for node in ast.walk(outline) if isinstance(node, ast.Import | ast.ImportFrom))
    return {f"{getattr(node, 'module', '')}.{each.name}" for node in imports for each in node.names}


def exports_in(outline: ast.Module) -> list[str]:
    """What sets `__all__`."""
    settings = (
        node for node in ast.walk(outline) if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign)
    )
    return [text for node in settings if "Name(id='__all__'" in (text := ast.dump(node))]
