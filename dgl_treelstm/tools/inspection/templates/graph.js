const MOST_NEIGHBOURS = 12;

// A DAG that is drawn already. It selects a node as a TreeView does, and `look` gives its `facts`.
class GraphView {
  constructor(side, graph, look) {
    const groups = [...side.querySelectorAll("[data-node]")];
    const listed = (names) => names.slice(0, MOST_NEIGHBOURS).join("; ") + (names.length > MOST_NEIGHBOURS ? `; ${names.length - MOST_NEIGHBOURS} more` : "");
    this.groups = new Map(groups.map((group) => [Number(group.dataset.node), group]));
    makeSelectable(groups, (at) => {
      const { node } = groups[at].dataset;
      return { title: graph.names[node], facts: [...look.facts(node), ["from", listed(graph.from[node])], ["to", listed(graph.to[node])]] };
    });
  }

  focus(node) {
    focusQuietly(this.groups.get(node));
    this.groups.get(node).dispatchEvent(new Event("click"));
  }
}
