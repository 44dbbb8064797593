"""Self-contained HTML pages."""

from __future__ import annotations

import functools
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

from ..support.files import PathLike, write_text
from ..trees.tree import Tree

if TYPE_CHECKING:
    from jinja2 import Environment


@functools.cache
def _templates() -> Environment:
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(str(__package__), "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"ensure_ascii": False, "separators": (",", ":")}
    return templates


def render(template: str, **values: Any) -> str:
    """Fill a file of ``templates/``. Values are text, unless the template marks them as safe.

    One that extends ``page.html`` takes a ``title``, and the ``data`` that its script reads.
    """
    return _templates().get_template(template).render(values)


def colour(share: float) -> str:
    """From blue at -1 through white to orange at 1, as in ``tree.js``."""
    end, strength = (240, 125, 95) if share > 0 else (110, 165, 230), min(abs(share), 1) ** 0.5
    return "#" + "".join(f"{round(255 + (value - 255) * strength):02x}" for value in end)


def shown_tree(tree: Tree) -> dict[str, Any]:
    """What ``tree.js`` draws."""
    return {"parents": tree.parents.tolist(), "tags": tree.tags, "words": tree.node_words}


class Page(ABC):
    """Shows itself in Jupyter."""

    @abstractmethod
    def to_html(self) -> str:
        """One page that needs no other file and no network."""

    def save(self, path: PathLike) -> None:
        """Write the page to the HTML file ``path``."""
        write_text(path, self.to_html())

    def _repr_html_(self) -> str:
        return render("frame.html", page=self.to_html())
