"""What surrounds the operators: mutation, state, control flow, sizes and guards."""

import math
import operator
from collections import namedtuple

import torch
from case import Input, case, real, whole
from torch import nn
from torch._export.serde.serialize import _SYM_OPS
from torch.export import Dim
from torch.utils import _pytree as pytree

aten = torch.ops.aten
SAVES_SHIFTS = operator.lshift in _SYM_OPS  # PyTorch 2.10 does not.


@case(real("n", 6), real("n", 2, dtype=torch.float64))
def writes_through_views(x, y):
    early = x.t()
    x[:, 1:3] += y
    x.view(-1)[::4].mul_(2)
    left, right = x.chunk(2, 1)
    right.relu_().add_(left)
    x.unflatten(1, (2, 3)).transpose(1, 2)[:, 0].copy_(y)
    x.detach()[:, -1].clamp_(max=0.5)
    return x + 0, early * 2, left.sum(), right


# Decomposing these writes fixes the size.
@case(real("n+2", 4, 4), decomposes=False)
def views_or_copies(x):
    x = x * 1
    for tensor in [
        *(x.reshape(-1, 2), x.mT.reshape(-1, 16), x[:, :2].reshape(-1, 4), x[:, :2].flatten(1)),
        *(x.contiguous(), x.mT.contiguous(), x.float(), x.double(), x.to(copy=True), x.clone()),
        *(x.diagonal(0, 1, 2), nn.functional.dropout(x, training=False), x.unbind(1)[2]),
    ]:
        tensor.add_(1)
    return x


@case(real("n", 4), whole("n", 4))
def in_place_forms(x, i):
    y = x * 2
    y.unsqueeze_(0).transpose_(1, 2)
    y.masked_fill_(y < 0, 1).sigmoid_()
    i &= 6
    i <<= 1
    return y, i + 0, x.gt_(0) * 3, torch.add(x, 1, out=torch.empty_like(x))


@case(real("n", 3))
def writes_to_data_dependent_views(x):
    rows = x[x[:, 0] > 0]
    rows.reshape(-1).mul_(2)
    rows[:, 1] = 7
    return rows


class Memory(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("total", torch.randn(3, 2).t())
        self.register_buffer("cache", torch.zeros(2, 8, 3), persistent=False)


@case(real("n", 3), layers=lambda: [Memory()])
def buffers(memory, x):
    before = memory.total.clone()
    with torch.no_grad():
        memory.total[1] += x.sum(0)
    memory.cache[:, memory.steps[None]] = x.sum(0)
    memory.steps += 1
    return before, memory.cache * 1, x * memory.steps


def _tied():
    embedding, head = nn.Embedding(9, 4), nn.Linear(4, 9)
    head.weight = embedding.weight
    strided = nn.Linear(4, 3)
    strided.weight = nn.Parameter(torch.randn(6, 8).t()[1:7:2, 2:])
    return [embedding, head, strided]


@case(whole("n", low=0, high=9), layers=_tied)
def stored_tensors(embedding, head, strided, ids):
    return head(embedding(ids)), strided(embedding(ids))


@case(real("n", "m"), layers=lambda: [nn.Linear(1, 2)])
def grad_modes(layer, x):
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        y = layer(x[..., None]).cos()
    return y + 1


@case(real("n", "m"), real("m"))
def cond(x, y):
    def inner(x):
        return torch.cond(x.shape[0] > 3, lambda: x * x.shape[0], lambda: x - y)

    first = torch.cond(x.sum() > 0, inner, lambda x: x.cos(), (x,))
    return first, torch.cond(y[0] > 0, lambda: (x + y, y.sum()), lambda: (x * y, y.mean()))


@case(real("n", 3), whole(low=0, high=5))
def while_loop(x, limit):
    def step(count, total):
        return count + 1, total * 0.5 + x

    return torch.while_loop(lambda count, _: count < limit, step, (torch.tensor(0), x.clone()))


@case(real("n", "m"))
def size_arithmetic(x):
    n, m = x.shape
    sizes = [n + m, n - m, n * m, m // 2, m % 3, -n, n**2, torch.sym_max(n, m), torch.sym_min(n, 4)]
    sizes += [
        n / m,
        torch.sym_float(n),
        torch.sym_sqrt(m),
        math.trunc(m / 2),
        torch.sym_int(m * 0.7),
    ]
    tests = [n == m, n != m, n < m, n <= m, n > m, n >= m, (n > 2) & (m > 5), (n > 2) | (m > 5)]
    sizes += [torch.sym_ite(torch.sym_not(test), n, m) for test in tests]
    return [x * size for size in sizes], n + 1


def _multiply_by_queries(graph):
    """The tracer answers these itself, so only a pass over a graph puts them there."""
    products = graph.find_nodes(op="call_function", target=aten.mul.Tensor)
    x = products[0].args[0]

    def call(target, *arguments, **keywords):
        node = graph.call_function(target, arguments, keywords)
        node.meta["val"] = target(*torch.fx.map_arg(arguments, lambda a: a.meta["val"]), **keywords)
        return node

    with graph.inserting_before(products[0]):
        count = call(aten.sym_numel.default, x)
        call(aten.sym_constrain_range.default, count, min=0, max=60)
        call(aten.sym_constrain_range_for_size.default, count)
        queries = [call(aten.sym_stride.int, x, 0), call(aten.sym_storage_offset.default, x)]
        queries += [call(torch.sym_int, count), call(aten.sym_is_contiguous.default, x)]
        if SAVES_SHIFTS:
            queries += [call(operator.lshift, count, 2), call(operator.rshift, count, 1)]
    for product, query in zip(products, queries, strict=False):
        product.args = (x, query)


@case(real("n", "m"), edit=_multiply_by_queries, decomposes=False, may_fail=True)
def size_queries(x):
    return [x * factor for factor in range(2, 8)]


@case(real(8, "m"), whole(low=0, high=9), real(), may_fail=True)
def sizes_from_data(x, count, factor):
    rows = count.item()
    torch._check(rows >= 0)
    torch._check(rows <= 6)
    torch._assert_async(x.isfinite().all())
    return x[:rows], torch.ones(rows, 2) * factor.item(), x.narrow(0, 1, rows)


_half = Dim("half", min=3, max=10)


@case(real("2*n", dims={0: 2 * _half}), real("2*n+1", dims={0: 2 * _half + 1}))
def derived_sizes(x, y):
    return x.view(-1, 2), x + y[1:]


@case(real("n", 2), real("m", 2), real("n+m", 2), real(12, 2))
def related_sizes(past, new, both, table):
    return torch.cat([past, new]) + both, table[: new.shape[0]] * new


Pair = namedtuple("Pair", ["keys", "values"])
pytree._register_namedtuple(Pair, serialized_type_name="limber.Pair")


@case({"Rows": [real("n", 2), real("n", 2)]}, Pair(real("m"), real("m")))
def nested_inputs(named, pair):
    total = named["Rows"][0] + named["Rows"][1]
    return {"sum": total, "again": total, "nothing": None, "dot": pair.keys @ pair.values}


@case(
    real("n", 2),
    Input(("m",), lambda shape: shape[0], Dim.DYNAMIC),
    Input((), lambda _: True),
    Input((), lambda _: 2.5),
)
def inputs_that_are_numbers(x, count, negates, factor):
    return (-x if negates else x).repeat(1, count) * factor
