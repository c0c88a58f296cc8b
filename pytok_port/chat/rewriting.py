"""Changing a template's syntax tree so that it runs within a budget, and traces its own text."""

from typing import Any

from jinja2 import TemplateSyntaxError, nodes
from jinja2.ext import Extension
from jinja2.parser import Parser
from jinja2.visitor import NodeTransformer

# The names of the filters that the changed tree calls. They are no identifiers, so no template can
# call one itself.
TICK, MADE, SLICED = "<tick>", "<made>", "<sliced>"
TEXT, CONCAT, SUM, GENERATED = "<text>", "<concat>", "<sum>", "<generated>"


class GenerationBlocks(Extension):
    """`{% generation %}`, which marks what the assistant says."""

    tags = {"generation"}  # noqa: RUF012 - Jinja2 declares it so

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.FilterBlock(body, _filtered(None, GENERATED), lineno=line)


def _filtered(node: nodes.Expr | None, name: str) -> nodes.Filter:
    return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno if node else 1)


class Rewriter(NodeTransformer):
    """Each string literal becomes an attribute of the environment, and is kept in `literals`."""

    def __init__(self) -> None:
        self.literals: dict[str, str] = {}
        # The strings that the template compares values with, such as the roles that it knows.
        self.compared: set[str] = set()
        # The strings that it assigns to variables, from which it may put tokens together.
        self.named: set[str] = set()
        # The strings at which it splits others, such as the end of reasoning.
        self.separators: set[str] = set()

    def _literal(self, text: str, line: int) -> nodes.Expr:
        name = f"literal_{len(self.literals)}"
        self.literals[name] = text
        return nodes.EnvironmentAttribute(name, lineno=line)

    def visit_Const(self, node: nodes.Const) -> nodes.Expr:
        return self._literal(node.value, node.lineno) if isinstance(node.value, str) else node

    def visit_TemplateData(self, node: nodes.TemplateData) -> nodes.Expr:
        return self._literal(node.data, node.lineno)

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        if isinstance(node.node, nodes.Const) and isinstance(node.node.value, str):
            self.named.add(node.node.value)
        return self.generic_visit(node)

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        match node:
            case nodes.Call(
                node=nodes.Getattr(attr=method), args=[nodes.Const(value=str(text)), *_]
            ):
                if method.endswith(("split", "partition")):
                    self.separators.add(text)
        return self.generic_visit(node)

    def visit_ScopedEvalContextModifier(self, node: nodes.ScopedEvalContextModifier) -> nodes.Node:
        """Refuse `autoescape`, which would escape the template's own traced literals too."""
        if node.options[0].value != nodes.Const(False):
            raise TemplateSyntaxError("autoescape isn't supported; use the filter e", node.lineno)
        return self.generic_visit(node)

    def visit_Output(self, node: nodes.Output) -> nodes.Output:
        node.nodes = [_filtered(self.visit(child), TEXT) for child in node.nodes]
        return node

    def visit_Concat(self, node: nodes.Concat) -> nodes.Expr:
        items = list(map(self.visit, node.nodes))
        return _filtered(nodes.List(items, lineno=node.lineno), CONCAT)

    def visit_Add(self, node: nodes.Add) -> nodes.Expr:
        """`a + b + c` becomes one call, which makes no string of `a + b`."""
        terms = [node.right]
        while isinstance(node.left, nodes.Add):
            node = node.left
            terms.append(node.right)
        items = [self.visit(term) for term in (node.left, *reversed(terms))]
        return _filtered(nodes.List(items, lineno=node.lineno), SUM)

    def visit_Getitem(self, node: nodes.Getitem) -> nodes.Expr:
        self.generic_visit(node)
        return _filtered(node, SLICED) if isinstance(node.arg, nodes.Slice) else node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Expr:
        self.compared |= {c.value for c in node.find_all(nodes.Const) if isinstance(c.value, str)}
        quick = all(
            op.op not in ("in", "notin") and isinstance(op.expr, nodes.Const) for op in node.ops
        )
        self.generic_visit(node)
        return node if quick else _filtered(node, TICK)

    def visit_For(self, node: nodes.For) -> nodes.For:
        self.generic_visit(node)
        if isinstance(node.test, nodes.Expr):
            node.test = _filtered(node.test, TICK)
        tick = _filtered(nodes.EnvironmentAttribute("sandboxed", lineno=node.lineno), TICK)
        node.body.insert(0, nodes.ExprStmt(tick, lineno=node.lineno))
        return node

    def _container(self, node: Any) -> nodes.Expr:
        self.generic_visit(node)
        is_target = getattr(node, "ctx", "load") != "load"
        return node if is_target else _filtered(node, MADE)

    visit_List = visit_Tuple = visit_Dict = _container
