"""The papers' equations, written as plain recursion on one graph. No engine is involved."""

from functools import cache

import torch
from torch import cat, sigmoid, tanh


def upward(tree, unit):
    """``unit(node, children's results)`` at every node."""
    children, results = tree.children, {}

    def visit(node):
        results[node] = unit(node, [visit(child) for child in children[node]])
        return results[node]

    visit(len(tree) - 1)
    return [results[node] for node in range(len(tree))]


def along_edges(size, edges, unit):
    """``unit(node, its sources' results, their edges' numbers)`` at every node of a DAG."""

    @cache
    def visit(node):
        into = [number for number, (_, end) in enumerate(edges) if end == node]
        return unit(node, [visit(edges[number][0]) for number in into], into)

    return [visit(node) for node in range(size)]


def downward(tree, at_root, unit):
    """``unit(parent, its result, child, position)`` at every node below the root."""
    children, results = tree.children, {}

    def visit(node, result):
        results[node] = result
        for position, child in enumerate(children[node]):
            visit(child, unit(node, result, child, position))

    visit(len(tree) - 1, at_root)
    return [results[node] for node in range(len(tree))]


def lstm_states(lstm, vectors):
    """h and c at each word."""
    h = c = vectors.new_zeros(lstm.from_children.in_features)
    states = []
    for v in vectors:
        i, o, g, f = (
            lstm.from_input.weight @ v + lstm.from_children.weight @ h + lstm.from_input.bias
        ).chunk(4)
        c = sigmoid(f) * c + sigmoid(i) * tanh(g)
        h = sigmoid(o) * tanh(c)
        states.append(torch.stack([h, c]))
    return torch.stack(states)


def tag_hyper(model, tree, collator):
    """Equations 1-20: the root's state."""
    hyper, encoder = model.hypernetwork, model.composer
    w_i, w_o, w_g, w_l, w_r = cat([hyper.from_input.weight, hyper.from_children.weight], 1).chunk(5)
    b_i, b_o, b_g, b_l, b_r = hyper.from_input.bias.chunk(5)

    def tag_unit(node, below):
        e = model.tags[collator.tags.ids([tree.tags[node]])[0]]
        if not below:
            return tanh(hyper.leaf.weight @ e + hyper.leaf.bias).chunk(2)  # (9)
        (h_l, c_l), (h_r, c_r) = below
        x = cat([e, h_l, h_r])
        i, f_l, f_r = (
            sigmoid(w_i @ x + b_i),
            sigmoid(w_l @ x + b_l),
            sigmoid(w_r @ x + b_r),
        )  # (1)-(3)
        g, o = tanh(w_g @ x + b_g), sigmoid(w_o @ x + b_o)  # (4), (5)
        c = f_l * c_l + f_r * c_r + i * g  # (6)
        return o * tanh(c), c  # (7)

    vectors = model.words.weight[collator.words.ids(tree.words)]
    states = lstm_states(model.leaves, vectors)  # (11)
    if model.backwards is not None:
        states = states + lstm_states(model.backwards, vectors.flip(0)).flip(0)
    leaves = dict(zip(tree.word_nodes, states, strict=True))
    tag_states = upward(tree, tag_unit)

    def word_unit(node, below):
        if not below:
            return leaves[node]  # (12)
        (h_l, c_l), (h_r, c_r) = below
        z = encoder.scaling.weight @ tag_states[node][0] + encoder.scaling.bias  # (13)
        pairs = zip(
            encoder.from_children.weight.chunk(5), encoder.from_children.bias.chunk(5), strict=True
        )
        i, o, g, f_l, f_r = (z * (w @ cat([h_l, h_r])) + z * b for w, b in pairs)  # (14)-(18)
        g = tanh(g) if encoder.candidate == "tanh" else sigmoid(g)
        c = sigmoid(f_l) * c_l + sigmoid(f_r) * c_r + sigmoid(i) * g  # (19)
        return sigmoid(o) * tanh(c), c  # (20)

    return upward(tree, word_unit)[-1][0]


def head(layers, features):
    """Equations 21 and 22, or 24 and 25."""
    hidden, last = (layer for layer in layers if isinstance(layer, torch.nn.Linear))
    return torch.softmax(
        last.weight @ torch.relu(hidden.weight @ features + hidden.bias) + last.bias, 0
    )


def _over_positions(weight, below):
    """Σ_k W_k h_k, for the children that are there."""
    blocks = weight.split(len(below[0][0]), dim=1) if below else ()
    return sum(
        (w @ state[0] for w, state in zip(blocks, below, strict=False)),
        weight.new_zeros(len(weight)),
    )


def child_sum(cell, x, below):
    x_i, x_o, x_u, x_f = cell.from_input(x).chunk(4)
    h_i, h_o, h_u = cell.from_sum(sum((h for h, _ in below), torch.zeros_like(x_i))).chunk(3)
    c = sigmoid(x_i + h_i) * tanh(x_u + h_u) + sum(
        sigmoid(x_f + cell.from_child(h)) * c for h, c in below
    )
    return sigmoid(x_o + h_o) * tanh(c), c


def nary(cell, x, below):
    x_i, x_o, x_u, x_f = cell.from_input(x).chunk(4)
    h_i, h_o, h_u, *h_f = _over_positions(cell.from_children.weight, below).split(len(x_i))
    c = sigmoid(x_i + h_i) * tanh(x_u + h_u) + sum(
        sigmoid(x_f + h_f[k]) * c for k, (_, c) in enumerate(below)
    )
    return sigmoid(x_o + h_o) * tanh(c), c


def recursive(cell, x, below):
    return (tanh(cell.from_input(x) + _over_positions(cell.from_children.weight, below)),)


def gated_recursive(cell, x, below):
    if not below:
        return (cell.norm(cell.leaf(x)),)
    inner = cell.from_input(x) + _over_positions(cell.from_children.weight, below)
    u, z_u, *z = cell.gates(inner.relu()).chunk(2 + cell.max_children)
    kept = sum(sigmoid(z_k) * h for z_k, (h,) in zip(z, below, strict=False))
    return (cell.norm(sigmoid(z_u) * u + kept),)


def tree_gru(cell, x, below):
    x_z, x_r, x_n = cell.from_input(x).chunk(3)
    total = sum((h for (h,) in below), torch.zeros_like(x_z))
    reset = sum((sigmoid(x_r + cell.reset(h)) * h for (h,) in below), torch.zeros_like(x_z))
    z = sigmoid(x_z + cell.update(total))
    return (z * total + (1 - z) * tanh(x_n + cell.candidate(reset)),)


def tag_gated(cell, x, below, tag):
    i, o, u, *f = (cell.from_input(x) + _over_positions(cell.from_children.weight, below)).chunk(5)
    tags = [(tag,), *((state[2],) for state in below)] if below else []
    t_i, t_o, *t_f = _over_positions(cell.from_tags.weight, tags).chunk(4)
    c = sigmoid(i + t_i) * tanh(u) + sum(
        sigmoid(f[k] + t_f[k]) * state[1] for k, state in enumerate(below)
    )
    return sigmoid(o + t_o) * tanh(c), c, tag


def tree_memory(cell, x, below):
    """Tree2Tree's equation 1."""
    given = cell.embed(x)
    i, *f = sigmoid(
        _over_positions(cell.from_children.weight, below) + cell.from_input(given)
    ).split(len(given))
    c = i * given + sum(
        f[k] * (cell.memory_maps[k](c) if cell.memory_maps else c) for k, (_, c) in enumerate(below)
    )
    return c * sigmoid(cell.output_gate(c)), c


def dagnn(cell, x, below, edges=()):
    """``edges`` has the numbers of the edge from each node ``below``, if the cell reads any."""
    messages = [h for (h,) in below]
    for k, e in enumerate(edges):
        s, b = cell.from_edge.weight.chunk(2)
        messages[k] = tanh((1 + s @ e) * messages[k] + b @ e)
    scores = [(cell.score.weight[0] @ z).exp() for z in messages]
    gru = cell.gru
    m = sum(
        (score / sum(scores) * z for score, z in zip(scores, messages, strict=True)),
        x.new_zeros(gru.hidden_size),
    )
    given = cat([x, x.new_tensor([1 + len(below)]).log()])
    x_r, x_z, x_n = (gru.weight_ih @ given + gru.bias_ih).chunk(3)
    m_r, m_z, m_n = (gru.weight_hh @ m + gru.bias_hh).chunk(3)
    z = sigmoid(x_z + m_z)
    return (z * m + (1 - z) * tanh(x_n + sigmoid(x_r + m_r) * m_n),)


def split_gated(cell, h, c, position, label=None):
    """Tree2Tree's equation 2, for one child."""
    inputs = cat([c, h] if label is None else [c, h, label])
    m = sigmoid(cell.split_gates(inputs).split(len(c))[position])
    c = c if label is None else c + cell.from_label(label)
    c = m * (cell.memory_maps[position](c) if cell.memory_maps else c)
    return c * sigmoid(cell.output_gate(c)), c


def assert_same_with_gradients(found, expected, variables, tolerance=1e-9):
    torch.testing.assert_close(found, expected, atol=tolerance, rtol=tolerance)
    weights, variables = torch.randn_like(expected), list(variables)
    gradients = [
        torch.autograd.grad(
            (result * weights).sum(),
            variables,
            allow_unused=True,
            materialize_grads=True,
            retain_graph=True,
        )
        for result in (found, expected)
    ]
    assert any(gradient.any() for gradient in gradients[1])
    torch.testing.assert_close(*gradients, atol=tolerance, rtol=tolerance)
