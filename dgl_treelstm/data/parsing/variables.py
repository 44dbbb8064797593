"""The variables of a program, and the program without the names that its author chose for them.

The tables hold tags of Python's ``ast`` and of tree-sitter's grammars. ``For.target`` is the child
of a ``For`` whose relation is ``target``, and ``parameters.*`` is any child of ``parameters``.
"""

from __future__ import annotations

import re
from collections import defaultdict
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from dgl_treelstm.trees.tree import COLUMNS, Tree, subtree_sizes, trusted_tree, with_column


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _places(text: str) -> frozenset[tuple[str, ...]]:
    return frozenset(tuple(place.split(".")) for place in text.split())


#: A variable's word is this and its number. No language has such a name.
VARIABLE = "<variable "

#: The nodes that define functions.
FUNCTIONS = _names(
    """FunctionDef AsyncFunctionDef function_definition function_declaration function_item
    function_expression generator_function_declaration arrow_function method_declaration
    method_definition constructor_declaration method"""
)
#: An assignment makes a variable of the nearest of these. In a class of Python, it is an attribute.
_CLASSES = _names("ClassDef class_definition")
_ROUTINES = FUNCTIONS | _names(
    """Lambda lambda lambda_expression func_literal closure_expression singleton_method
    local_function_statement generator_function"""
)
#: A declaration makes a variable of the nearest of these.
_SCOPES = (_ROUTINES | _CLASSES) | _names(
    """ListComp SetComp DictComp GeneratorExp list_comprehension set_comprehension
    dictionary_comprehension generator_expression block compound_statement statement_block do_block
    class_body constructor_body declaration_list for_statement for_range_loop for_in_statement
    enhanced_for_statement foreach_statement for_expression catch_clause match_arm"""
)
#: These are evaluated outside the scope that they stand in.
_OUTSIDE = _places(
    """arguments.defaults arguments.kw_defaults arg.annotation FunctionDef.returns
    AsyncFunctionDef.returns FunctionDef.decorator_list AsyncFunctionDef.decorator_list
    ClassDef.bases ClassDef.decorator_list default_parameter.value typed_default_parameter.value
    typed_default_parameter.type typed_parameter.type function_definition.return_type
    for_expression.value range_clause.right enhanced_for_statement.value"""
)
#: So is the first of these in a comprehension.
_ITERATED = _places("comprehension.iter for_in_clause.right")

_ASSIGNED = _places(
    """Assign.targets AugAssign.target AnnAssign.target For.target AsyncFor.target NamedExpr.target
    withitem.optional_vars ExceptHandler.name MatchAs.name MatchMapping.rest alias.asname
    assignment.left augmented_assignment.left operator_assignment.left for_statement.left
    named_expression.name as_pattern.alias as_pattern.as case_pattern.* aliased_import.alias
    for.pattern exception_variable.* variable_declaration.* declaration_expression.*
    declaration_pattern.name instanceof_expression.name"""
)
_DECLARED = _places(
    """comprehension.target arguments.args arguments.posonlyargs arguments.kwonlyargs
    arguments.vararg arguments.kwarg for_in_clause.left parameters.* lambda_parameters.*
    parameter_declaration.declarator optional_parameter_declaration.declarator
    variadic_parameter_declaration.declarator for_range_loop.declarator
    lambda_capture_initializer.left formal_parameters.* local_variable_declaration.declarator
    field_declaration.declarator enhanced_for_statement.name resource.name
    catch_formal_parameter.name lambda_expression.parameters type_pattern.*
    record_pattern_component.* parameter.name parameter_list.name foreach_statement.left
    catch_declaration.name from_clause.name let_clause.name join_clause.name
    parameter_declaration.name variadic_parameter_declaration.name range_clause.left
    type_switch_statement.alias receive_statement.left lexical_declaration.* for_in_statement.left
    catch_clause.parameter arrow_function.parameter method_parameters.* block_parameters.*
    parameter.pattern closure_parameters.* for_expression.pattern match_arm.pattern"""
)
#: Declarations that hold only for what follows their value, as in ``len := len(x)``.
_DECLARED_AFTER = _places(
    """short_var_declaration.left var_spec.name const_spec.name let_declaration.pattern
    let_condition.pattern"""
)
#: And those of C, which hold from the name on.
_DECLARED_HERE = _places("declaration.declarator")
#: The names of functions and classes, which belong to the scope around them.
_DEFINED = _places(
    " ".join(f"{tag}.name" for tag in _ROUTINES | _CLASSES)
    + " class_declaration.name function_definition.declarator"
)
_BINDING = _ASSIGNED | _DECLARED | _DECLARED_AFTER | _DECLARED_HERE | _DEFINED

#: What may stand between such a place and the name, as in ``a, *b = c``.
_PATTERNS = _places(
    """Tuple.elts List.elts Starred.value arg.arg pattern_list.* tuple_pattern.* list_pattern.*
    list_splat_pattern.* dictionary_splat_pattern.* as_pattern_target.* tuple.* splat_pattern.*
    default_parameter.name typed_default_parameter.name typed_parameter.* dotted_name.*
    keyword_pattern.= union_pattern.* init_declarator.declarator pointer_declarator.declarator
    array_declarator.declarator function_declarator.declarator reference_declarator.*
    parenthesized_declarator.* structured_binding_declarator.* variadic_declarator.*
    formal_parameter.name spread_parameter.* variable_declarator.name inferred_parameters.*
    parenthesized_variable_designation.name expression_list.* assignment_pattern.left
    object_pattern.* object_assignment_pattern.left pair_pattern.value array_pattern.*
    rest_pattern.* required_parameter.pattern optional_parameter.pattern optional_parameter.name
    splat_parameter.name keyword_parameter.name hash_splat_parameter.name block_parameter.name
    destructured_parameter.* left_assignment_list.* destructured_left_assignment.*
    rest_assignment.* mut_pattern.* ref_pattern.* reference_pattern.* tuple_struct_pattern.*
    struct_pattern.* field_pattern.pattern slice_pattern.* captured_pattern.* or_pattern.*
    match_pattern.*"""
)
#: Leaves that may name a variable, by their tag or by their place.
_NAME_TAGS = _names(
    """Name arg name names asname rest MatchStar Global Nonlocal identifier implicit_parameter
    shorthand_property_identifier shorthand_property_identifier_pattern type_identifier"""
)
#: A name with one of these relations is a member's or a type's, unless it stands in a binding.
_NOT_VARIABLES = _names("name field attribute method type returns macro label arg . ::")
#: C++'s grammar takes the ``n`` of ``vector<int> v(n)`` for a type.
_MISREAD_TYPES = _names("parameter_declaration type_descriptor")
_CALLED = _names("function func")
_METHODS = _places("method_declaration.name method_invocation.name")
_KEYWORDS = _places("keyword.arg keyword_argument.name")
_SHARING = _names("Global Nonlocal global_statement nonlocal_statement")
#: The variables that PHP itself makes. All its others are the program's, and need no binding.
_OF_PHP = re.compile("this|GLOBALS|_[A-Z]+")
_COMMENT = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|//.*|/\*.*?\*/|[\s\\]""")
_NOWHERE = -1


class _Scopes:
    """Works out which of a tree's leaves stand for the same variable."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._tags, self._parents = tree, tree.tags, tree.parents.tolist()
        self._relations = tree.relations or (None,) * len(tree)
        #: For each node, the nearest scope that it stands in.
        self._scope = self._enclosing_scopes()
        #: By scope and name, each variable's first leaf, with the node after which it holds.
        self._bound = defaultdict[tuple[int, str], list[tuple[int, int]]](list)
        #: Declarations such as ``int f(n);``, which are those of a function if it is called.
        self._uncalled = set[int]()

    @cached_property
    def _children(self) -> list[list[int]]:
        return self._tree.children

    def _place(self, node: int) -> tuple[str, str | None]:
        return self._tags[self._parents[node]], self._relations[node]

    def _stands_in(self, node: int, places: frozenset[tuple[str, ...]]) -> bool:
        tag, relation = self._place(node)
        is_part = relation not in ("type", "condition")
        return (tag, relation) in places or (is_part and (tag, "*") in places)

    def _enclosing_scopes(self) -> list[int]:
        tags, parents, relations = self._tags, self._parents, self._relations
        root = len(tags) - 1
        scopes = [_NOWHERE] * len(tags)
        for node in reversed(range(root)):
            parent = parents[node]
            place = tag, _ = tags[parent], relations[node]
            scope = parent if tag in _SCOPES or parent == root else scopes[parent]
            if place in _OUTSIDE or (place in _ITERATED and self._is_first_of_its_tag(parent)):
                scope = scopes[scope]
            scopes[node] = scope
        return scopes

    def _is_first_of_its_tag(self, node: int) -> bool:
        siblings = self._children[self._parents[node]] if self._parents[node] >= 0 else [node]
        return node == next(n for n in siblings if self._tags[n] == self._tags[node])

    def _routine(self, scope: int) -> int:
        """The nearest function or class, or else the root."""
        while scope != _NOWHERE and self._scope[scope] != _NOWHERE:
            if self._tags[scope] in _ROUTINES or self._tags[scope] in _CLASSES:
                break
            scope = self._scope[scope]
        return scope

    def _name(self, node: int) -> str:
        """A leaf's name. Java's methods have names apart from its variables."""
        is_method = self._place(node) in _METHODS
        return f"{self._tree.node_words[node]}{'()' * is_method}"

    def _binding(self, node: int) -> tuple[int, int] | None:
        """If a leaf makes a variable, its scope and the node after which it holds."""
        if self._tags[node] == "type_identifier":
            return None
        if self._tags[node] == "MatchStar":
            return self._routine(self._scope[node]), _NOWHERE
        top, passed = node, list[str]()
        while self._stands_in(top, _PATTERNS) and self._parents[self._parents[top]] >= 0:
            passed.append(self._tags[top := self._parents[top]])
        if not self._stands_in(top, _BINDING):
            return None
        site, scope, word = self._parents[top], self._scope[node], self._tree.node_words[node]
        if self._stands_in(top, _DEFINED):
            return self._scope[site], _NOWHERE
        # Patterns also name constants: Rust's None, and Python's Colour.RED.
        is_dotted = passed[:1] == ["dotted_name"] and len(self._children[self._parents[node]]) > 1
        if is_dotted or ("match_pattern" in passed and str(word)[0].isupper()):
            return None
        if "function_declarator" in passed and "parenthesized_declarator" not in passed:
            if self._tags[self._routine(scope)] not in _ROUTINES:
                return None
            self._uncalled.add(node)
        if self._stands_in(top, _ASSIGNED):
            scope = self._routine(scope)
            is_import = "alias" in self._tags[site]
            return None if is_import and self._tags[scope] not in _ROUTINES else (scope, _NOWHERE)
        if self._stands_in(top, _DECLARED_AFTER):
            return scope, site
        return scope, node if self._stands_in(top, _DECLARED_HERE) else _NOWHERE

    def _is_use(self, node: int) -> bool:
        """Whether a leaf that makes no variable may refer to one."""
        (parent, relation), tag = self._place(node), self._tags[node]
        if tag == "type_identifier":
            return parent in _MISREAD_TYPES
        if parent == "method_invocation" and relation == "name":
            return self._children[self._parents[node]][0] == node
        return relation not in _NOT_VARIABLES and tag != "name"

    def _look_up(self, node: int) -> int | None:
        """The first leaf of the variable that a leaf refers to, if the tree has made it."""
        scope, name = self._scope[node], self._name(node)
        while True:
            for after, first in reversed(self._bound.get((scope, name), ())):
                if after < node and not (
                    first in self._uncalled and self._relations[node] in _CALLED
                ):
                    return first
            if scope == _NOWHERE:
                return None
            scope = self._scope[scope]

    def _parameter(self, keyword: int, found: dict[int, object]) -> int | None:
        """The parameter that a keyword names, if its call is of one of the tree's own functions."""
        call = self._parents[self._parents[keyword]]
        call = self._parents[call] if self._tags[call] == "argument_list" else call
        if not isinstance(function := found.get(self._children[call][0]), int):
            return None
        known = self._bound.get((self._parents[function], self._name(keyword)))
        return known[0][1] if known else None

    def _in_routine(self, node: int) -> tuple[int, str]:
        """A leaf's name, with the function that it stands in."""
        return self._routine(self._scope[node]), self._name(node)

    def variables(self) -> dict[int, object]:
        """For each leaf that stands for a variable, a key that is that variable's."""
        tags, words, found = self._tags, self._tree.node_words, dict[int, object]()
        leaves = [n for n in range(len(tags) - 1) if tags[n] in _NAME_TAGS and words[n]]
        shared = {n for n in leaves if tags[n] in _SHARING or tags[self._parents[n]] in _SHARING}
        of_outer_scopes, uses = set(map(self._in_routine, shared)), []
        for node in leaves:
            name = self._name(node)
            if name.startswith(VARIABLE):
                found[node] = name
            elif tags[self._parents[node]] == "variable_name" and not _OF_PHP.fullmatch(name):
                found[node] = self._in_routine(node)
            elif not (binding := self._binding(node)) or (binding[0], name) in of_outer_scopes:
                uses.append(node)
            elif binding[0] == _NOWHERE or tags[binding[0]] not in _CLASSES:
                known = self._bound[binding[0], name]
                if not known or binding[1] != _NOWHERE:
                    known.append((binding[1], node))
                found[node] = known[-1][1]
        for node in uses:
            if self._place(node) in _KEYWORDS:
                first = self._parameter(node, found)
            elif self._is_use(node) or (shared and self._in_routine(node) in of_outer_scopes):
                first = self._look_up(node)
            else:
                continue
            if first is not None:
                found[node] = first
        return found


def with_numbered_variables(tree: Tree) -> Tree:
    """The tree with a number in place of each name that it defines, in the order of first use.

    Those are its variables, parameters and functions. Names from elsewhere, such as the functions
    that it imports, stay, as do those of attributes.
    """
    if tree.relations is None or _NAME_TAGS.isdisjoint(tree.tags):
        return tree
    words, numbers = list(tree.node_words), dict[object, str]()
    for node, variable in sorted(_Scopes(tree).variables().items()):
        words[node] = numbers.setdefault(variable, f"{VARIABLE}{len(numbers) + 1}>")
    return with_column(tree, "node_words", words)


def with_written_names(tree: Tree, source: str) -> Tree:
    """The tree with each variable's name as its source spells it, for showing it to a reader."""
    if tree.spans is None:
        return tree
    words = (
        source[start:end].rpartition(" ")[2] or word if word and word.startswith(VARIABLE) else word
        for word, (start, end) in zip(tree.node_words, tree.spans.tolist(), strict=True)
    )
    return with_column(tree, "node_words", words)


def without_subtrees(tree: Tree, roots: list[int]) -> Tree:
    """The tree without these nodes and all below them."""
    if not roots:
        return tree
    sizes, kept = subtree_sizes(tree), np.ones(len(tree), bool)
    for node in roots:
        kept[node + 1 - sizes[node] : node + 1] = False
    rows = np.flatnonzero(kept).tolist()
    columns = {
        name: tuple(map(column.__getitem__, rows)) if isinstance(column, tuple) else column[kept]
        for name in (*COLUMNS, "spans")
        if (column := getattr(tree, name)) is not None
    }
    parents = (kept.cumsum() - 1).astype(np.int32)[columns["parents"]]
    parents[-1], columns["parents"] = -1, parents
    return trusted_tree(*(columns.get(name, getattr(tree, name)) for name in tree.FIELDS))


def _without_remarks(tree: Tree) -> Tree:
    """The tree without docstrings, and without the layout and comments that parsers leave in."""
    tags, parents, remarks = tree.tags, tree.parents.tolist(), []
    for node, tag in enumerate(tags[:-1]):
        parent = parents[node]
        if tag in ("Constant", "string", "concatenated_string"):
            if tags[parent] in ("Expr", "expression_statement") and parents[parent] >= 0:
                remarks.append(parent)
        # A module with one statement has a leaf before it, which one with a docstring lacks.
        elif tag in ("Pass", "pass_statement", "line_continuation") or (
            tag == "body" and tags[parent] == "Module"
        ):
            remarks.append(node)
    if "line_continuation" in tags and tree.relations:  # It has taken its next sibling's relation.
        relations = list(tree.relations)
        for node, after in chain.from_iterable(map(pairwise, tree.children)):
            if tags[node] == "line_continuation":
                relations[after] = relations[after] or relations[node]
        tree = with_column(tree, "relations", relations)
    if "preproc_arg" in tags:  # The text of a macro of C is one leaf.
        pairs = zip(tags, tree.node_words, strict=True)
        words = (
            _COMMENT.sub(r"\1", x) or x if x and tag == "preproc_arg" else x for tag, x in pairs
        )
        tree = with_column(tree, "node_words", words)
    return without_subtrees(tree, remarks)


def anonymous(tree: Tree) -> Tree:
    """A program's tree that is the same whatever its variables' names, comments and docstrings.

    >>> from dgl_treelstm import from_ast
    >>> anonymous(from_ast("def area(r): 'Of a disc.'; return pi * r")).words
    ['<variable 1>', '<variable 2>', 'pi', '*', '<variable 2>']
    """
    return tree if tree.relations is None else with_numbered_variables(_without_remarks(tree))
