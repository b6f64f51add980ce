"""Order statistics, counting, linear systems, special functions and distributions."""

import math

import torch
from case import Input, case, each, mask, real, special, unit, whole
from torch import linalg, nn
from torch._higher_order_ops.map import map as map_rows
from torch._higher_order_ops.scan import scan

aten = torch.ops.aten
DOUBLE = torch.float64


@case(real("n", "m"), whole("k", "m", 2, low=0, high=4), special("n", 12))
def order_statistics(x, ties, odd):
    return (
        each("median nanmedian", x),
        each("median nanmedian mode", x, -1),
        each("median nanmedian", ties, 1, keepdim=True),
        each("median nanmedian", odd, 1),
        each("median nanmedian", odd),
        x.kthvalue(x.shape[1], keepdim=True),
        x.half().median(1).values.float(),
        x.sum().median(0),
        # Which of several equal elements these point to is not specified.
        ties.mode(1).values,
        ties.kthvalue(1, 0).values,
        odd.kthvalue(9).values,
    )


def _quantile_calls(x, odd, fractions):
    for way in ["linear", "lower", "higher", "midpoint", "nearest"]:
        yield aten.quantile.default, (x, fractions, 1), {"interpolation": way}
        yield aten.nanquantile.scalar, (odd, 0.25, -1), {"interpolation": way}
    yield aten.quantile.default, (odd, fractions, 0, True), {}
    yield aten.nanquantile.default, (odd, fractions, None, True), {}
    yield aten.quantile.scalar, (x, 1.0), {}


def _put_in_quantiles(graph):
    """PyTorch 2.10 saves these, but its tracer cannot run them."""
    calls = _quantile_calls(*graph.find_nodes(op="placeholder"))
    stand_ins = graph.find_nodes(op="call_function", target=aten.clone.default)
    for node, call in zip(stand_ins, calls, strict=True):
        node.target, node.args, node.kwargs = call
        examples = torch.fx.map_arg(node.args, lambda x: torch.ones([2] * x.meta["val"].ndim))
        node.meta["val"] = node.meta["val"].new_empty(node.target(*examples).shape)


@case(real("n", "m", 2), special("k", 7), unit(4), edit=_put_in_quantiles, decomposes=False)
def quantiles(x, odd, fractions):
    return [x.clone() for _ in _quantile_calls(x, odd, fractions)]


@case(whole("n", low=0, high=12), real("n"), real("n", "m"), special("m", 9))
def counting(labels, weights, x, odd):
    return (
        labels.bincount(),
        labels.int().bincount(minlength=7),
        x.histc(6),
        (x * 2).round().double().histc(4, -2, 2),
        odd.histc(9, -1.5, 3),
        torch.ones_like(x).histc(3),
        [x.dist(weights[:, None], p) for p in (2, 1, 0.5, 0)],
    )


@case(whole("m", low=-1, high=30), real("m"), may_fail=True)
def counting_refuses_negatives(labels, weights):
    return labels.bincount(weights), labels.bincount(weights.double(), minlength=3)


def _uses_of_counts(x, mistraced):
    """The tracer records the type of `x` for what is `mistraced`."""
    order = mistraced.sort(descending=True, stable=True)
    share = mistraced / mistraced.sum()
    joined = torch.cat([mistraced[:1] * 3, -mistraced.cumsum(0)])
    return mistraced, order, share * share.log1p(), joined, mistraced > 1, mistraced + x.sum()


@case(whole("m", low=0, high=4), unit("m"))
def mistraced_types(labels, weights):
    rounded = (weights * 4).round()
    values, inverse, counts = rounded.unique(return_inverse=True, return_counts=True)
    with torch.no_grad():
        runs = labels.int().unique_consecutive(return_counts=True)[1] + counts.max()
    return (
        _uses_of_counts(rounded, counts),
        _uses_of_counts(labels, labels.bincount(weights)),
        _uses_of_counts(labels, labels.int().bincount()),
        inverse,
        values * counts,
        runs * 2,
    )


@case(whole("n", "m", low=0, high=2), special("m"), mask("n", 2, 3))
def runs_and_positions(x, odd, chosen):
    everything = {"return_inverse": True, "return_counts": True}
    shapes = [(4, 6, 1), (5, 3, -2), (3, 3, 7), (3, 3, -7), (0, 2, 0), (27, 27, 0)]
    return (
        x.unique(return_counts=True),
        x.unique(**everything),
        x.unique_consecutive(**everything),
        x.unique_consecutive(dim=0, return_counts=True),
        odd.unique_consecutive(),
        chosen.nonzero_static(size=9),
        odd.nonzero_static(size=5, fill_value=7),
        [each("triu_indices tril_indices", *shape) for shape in shapes],
    )


def _regular(*axes, dtype=torch.float32):
    """Well conditioned, but with large elements off the diagonal."""

    def make(shape):
        size = shape[-1]
        return (torch.randn(shape) + 3 * size**0.5 * torch.eye(size).roll(1, 0)).to(dtype)

    return Input(axes, make)


@case(_regular("n", "m", "m"), real("n", "m", "k"), real("m"))
def linear_systems(a, b, vector):
    return (
        each("inv inv_ex slogdet det", a / a.shape[-1], of=linalg),
        each("inverse slogdet logdet", a),
        each("solve solve_ex", a, b, of=linalg),
        linalg.solve(a, b.mT, left=False),
        linalg.solve(a, vector),
        linalg.solve(a, b[..., 0]),
        linalg.solve(a[:, None], torch.stack([b, -b], 1)),
        [linalg.matrix_power(a / 9, n) for n in (0, 5)],
        torch.matrix_power(a, -2),
    )


@case(real("n", "m", "m", dtype=DOUBLE), real("m", "k", dtype=DOUBLE), tolerance=1e-11)
def triangular_systems(x, b):
    size = x.shape[-1]
    a = x / size + 2 * torch.eye(size)
    definite = a @ a.mT
    # The other triangle must not be read.
    lower, upper = definite.tril() + x.triu(1), definite.triu() + x.tril(-1)
    return (
        linalg.solve_triangular(a, b, upper=True),
        linalg.solve_triangular(a, b, upper=False, unitriangular=True),
        linalg.solve_triangular(a, b.mT, upper=True, left=False),
        torch.triangular_solve(b, a, transpose=True),
        each("cholesky cholesky_ex", lower, of=linalg),
        linalg.cholesky(upper, upper=True),
        torch.cholesky(definite),
        [b.cholesky_solve(a, upper=upper) for upper in (False, True)],
        a.tril().cholesky_inverse(),
    )


@case(whole("n", 2, 2, low=-2, high=3, dtype=torch.float32))
def singular_matrices(a):
    return linalg.inv_ex(a).info, linalg.cholesky_ex(a).info, linalg.slogdet(a), a.logdet()


# run_decompositions() drops the checks.
@case(whole("m", 1, 1, low=-1, high=14, dtype=torch.float32), may_fail=True, decomposes=False)
def singular_matrices_fail(a):
    return linalg.inv(a), linalg.cholesky(a)


def _special_functions(x):
    names = """digamma psi erfinv i0 modified_bessel_i0 i0e i1 modified_bessel_i1 i1e gammaln entr
        erfcx log_ndtr ndtri"""
    return each(names, x, of=torch.special), each("digamma erfinv i0 lgamma", x)


def _far(*axes):
    """From 1e-300 to 1."""
    return Input(axes, lambda shape: 10 ** (-300 * torch.rand(shape, dtype=DOUBLE) ** 4))


@case(real("n", 50, dtype=DOUBLE), _far("n", 50), tolerance=1e-9)
def special_functions(x, small):
    return (
        _special_functions(torch.cat([x, x * 12, small, 1 - small.clamp(min=1e-12)])),
        [torch.special.polygamma(n, x * 3) for n in (0, 2, 5)],
        (x.abs() + 40).polygamma(1),
        torch.special.zeta(x.abs() * 4 + 1, small * 9 + 0.1),
        torch.special.zeta(3, x),
        (x.abs() + 1).mvlgamma(3),
        torch.special.multigammaln(x.abs() + 1, 2),
        [(x * 400).logcumsumexp(axis) for axis in (0, -1)],
    )


@case(special("n", 40), special("n", 40), whole("n"))
def special_functions_of_special_values(x, y, integers):
    return (
        _special_functions(x),
        torch.special.xlog1py(x, y),
        x.view(-1, 4).logcumsumexp(1),
        each("lgamma i0 digamma", integers),
    )


@case(real("m"))
def distributions(x):
    """Draws differ from PyTorch's, so these say whether each has its mean, to 6 deviations."""
    ones = torch.ones(x.shape[0] * 40000)
    weights = ones[:, None] * torch.tensor([0, 1, 0, 3, 4, 0])
    pairs = weights.multinomial(2)
    means = [
        (torch.normal(ones * 2, ones / 2), 2),
        (torch.normal(1, ones / 2) ** 2 / 2, 0.625),
        (torch.normal(3.0, 1.0, ones.shape), 3),
        (ones.clone().normal_(0, 0.5) ** 2, 0.25),
        (ones.clone().exponential_(2), 0.5),
        (ones.clone().log_normal_(0, 0.5), math.exp(0.125)),
        (ones.clone().cauchy_(1, 2) < 3, 0.75),
        (ones.clone().geometric_(0.75), 4 / 3),
        (weights.multinomial(1), 3.25),
        (weights[0].multinomial(40000, replacement=True), 3.25),
        (pairs[:, 0], 3.25),
        (pairs[:, 1] == 1, 3 / 8 / 5 + 4 / 8 / 4),
        (nn.functional.gumbel_softmax(weights.log(), hard=True)[:, 3], 3 / 8),
    ]
    near = [(draws.float().mean() - mean).abs() < 0.03 for draws, mean in means]
    return near, (pairs[:, 0] != pairs[:, 1]).all(), (weights.gather(1, pairs) > 0).all()


@case(whole("m", 1, low=-1, high=14, dtype=torch.float32), may_fail=True)
def multinomial_refuses_bad_weights(weights):
    return weights.multinomial(1)


def _bounded_tables():
    return [nn.Embedding(9, 4, max_norm=1.5), nn.EmbeddingBag(9, 4, max_norm=2, norm_type=1)]


@case(whole("n", 3, low=0, high=9), layers=_bounded_tables)
def embeddings_with_max_norm(embedding, bag, ids):
    return embedding(ids), bag(ids), embedding.weight * 1


@case(real("n", "m"), whole("n"), real("m"))
def scans(x, counts, y):
    def step(state, rows):
        total, steps = state
        return (total / 2 + rows[0] * y, steps + rows[1]), (total.sum(), rows[0] * steps)

    start = (y.clone(), torch.tensor(0))
    return (
        scan(step, start, (x, counts)),
        scan(lambda a, b: (a + b, a * b), x[:, 0].clone(), x, dim=1, reverse=True),
    )


# PyTorch fixes the number of rows.
@case(real(4, "m"), whole(4), real("m"))
def maps(x, counts, y):
    return map_rows(lambda rows, y: (rows[0] * y, rows[0].sum() + rows[1]), (x, counts), y)
