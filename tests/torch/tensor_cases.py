"""Operators on tensors: arithmetic, views, indexing and reductions."""

import torch
from case import case, each, mask, real, special, unit, whole

aten = torch.ops.aten


@case(unit("n", 3), whole("n", low=1))
def functions(x, i):
    names = "acos arccos asin arcsin asinh arcsinh atan arctan atanh arctanh cos cosh deg2rad erf "
    names += "erfc exp exp2 expm1 log log10 log1p log2 logit rad2deg reciprocal rsqrt sin sinh "
    return (
        each(names + "sqrt square tan", x),
        each("acosh arccosh exp sqrt log2 sigmoid tanh reciprocal", i),
        (torch.special.erf(x), torch.special.expit(x), x.logit(0.2), x.round(decimals=2)),
    )


@case(special("n", "m"), whole("n"))
def rounding_and_tests(x, i):
    names = "abs absolute ceil floor round trunc fix neg negative sign sgn signbit logical_not "
    names += "isfinite isinf isnan isneginf isposinf nan_to_num"
    return each(names, x), each(names, i), x.frac(), x.nan_to_num(1.0, 2.0, -3.0), ~i


@case(real("n", "m"), real("m"))
def arithmetic(x, y):
    names = "add sub subtract rsub mul multiply div divide true_divide atan2 arctan2 copysign "
    return (
        each(names + "hypot logaddexp maximum minimum max min", x, y),
        (x.add(y, alpha=2), x.sub(3, alpha=0.5), 2 - x, 2 / y, x**2, x**3, 2**x, x.abs() ** y),
        (x.lerp(y, 0.7), x.lerp(y, y), x.addcmul(y, y, value=2), x.addcdiv(x, y), x.xlogy(y.abs())),
        (x.clamp(-1, 0.5), x.clip(min=y), x.clamp_min(0), x.clamp_max(y), x.clamp(y, y + 1)),
    )


@case(real("n", "m"), unit("m"), whole("n", "m"), whole("m", low=1))
def division(x, y, i, j):
    results = []
    for a, b in [(x, y), (x, -0.75), (i, j), (i, -j), (i, 4), (i, 2.5)]:
        results += each("floor_divide fmod remainder div", a, b)
        results += [a.div(b, rounding_mode=mode) for mode in ("floor", "trunc")]
    return results


@case(special("n", "m"), special("m"), whole("n", "m"), whole("m", low=0, high=5), mask("n", "m"))
def comparisons_and_bits(x, y, i, j, p):
    names = "eq ne not_equal lt less le less_equal gt greater ge greater_equal "
    return (
        each(names + "fmax fmin maximum logical_and logical_or logical_xor isclose", x, y),
        each("bitwise_and bitwise_or bitwise_xor bitwise_left_shift bitwise_right_shift", i, j),
        (i & j, i | 3, i ^ j, i << 2, i >> j, ~p, p & (x > 0), p + p, p * p, i**j, i > 0.5),
    )


@case(
    whole("n", low=0, high=200, dtype=torch.uint8),
    whole("n", dtype=torch.int8),
    whole("n", dtype=torch.int32),
    mask("n"),
    real("n", dtype=torch.float16),
    real("n"),
    real(dtype=torch.float64),
    whole(),
    tolerance=1e-3,
)
def promotion(*operands):
    results = [a + b for i, a in enumerate(operands) for b in operands[i:]]
    for x in operands:
        results += [x * 2, x * 2.5, x * True, x / 3, x < 2.5, x == 3, x.sum()]
    byte, _, _, flag, half, single, *_ = operands
    results += [byte + 200, torch.cat([byte, half]), torch.where(flag, byte, 1.5)]
    return [*results, (half + single.bfloat16()), (single.bfloat16() * 3).float()]


@case(real("n", "m", 4))
def views(x):
    n = x.shape[0]
    return (
        (x.view(n, -1), x.reshape(-1, 2), x.flatten(1), x.ravel(), x.unflatten(2, (2, -1))),
        (x.permute(2, 0, 1), x.transpose(0, -1), x.swapaxes(0, 1), x.swapdims(1, 2), x.mT),
        (x.movedim(0, 2), x.moveaxis((0, 1), (2, 0)), x[:, 0].t(), x[:, 0].T, x.unsqueeze(-2)),
        (x[:, :, :1].squeeze(2), x[None].squeeze((0, 3)), x.expand(2, -1, -1, -1)),
        (x[:, :, :1].expand_as(x), x.broadcast_to(2, *x.shape), x.view_as(x), x.reshape_as(x)),
        (x.mT.contiguous(), x.clone(), x.detach(), +x, x.resolve_conj(), x.resolve_neg()),
        (aten.alias(x), aten._unsafe_view(x, [-1]), x.view(torch.int32), torch.tensor([1, 2])),
        (x.double(), (x * 9).to(torch.int16), x.type_as(x > 0), torch.permute_copy(x, (1, 0, 2))),
    )


@case(real("n", 6), real("n", 2))
def memory(x, y):
    n = x.shape[0]
    turned = x.t() * 2
    return (
        (x.as_strided((n, 3), (6, 2), 1), x[:, 2:].as_strided((n,), (6,))),
        (turned.as_strided((n, 2), (6, 1)), x.as_strided_scatter(y, (n, 2), (6, 3))),
        aten.resize(x, [n, 2]),
    )


@case(real("n", "m", 6), real("n", 6))
def slices(x, y):
    return (
        (x[1:], x[:, -2:], x[:, 1:-1:2], x[..., :100], x[:, -1], x.narrow(2, -4, 3)),
        (x.split(4, 2), x.split([1, 5], 2), x.split_with_sizes([2, 4], -1), x.chunk(4, 2)),
        (x.tensor_split(4, 2), x.tensor_split([1, 3], 2), x.unbind(2), x.unfold(2, 3, 2)),
        (x.select_scatter(y, 1, 0), x.slice_scatter(x[..., :3] * 2, 2, 1, None, 2)),
    )


@case(real("n", 4, 5))
def diagonals(x):
    return (
        (x.diagonal(1, 1, 2), x.diagonal(-2, 2, 1), x.diag_embed(), x.diag_embed(-1, 0, 2)),
        (x.diagonal_scatter(x[:, :, 0], 0, 1, 2), x.tril(), x.triu(1), x.tril(-2)),
    )


@case(real("n", "m"), whole("n", "m"))
def joining(x, i):
    return (
        each("cat concat concatenate stack", [x, i], 1),
        each("hstack vstack", [x, x]),
        (torch.cat([torch.empty(0), x], -2), x.repeat(2, 1, 3), x.tile(2), x.flip(0, 1)),
        (x.roll(2, 1), x.roll((1, -3), (0, 1)), x.roll(4), x.repeat_interleave(3, 1)),
        torch.broadcast_tensors(x.sum(0), x),
        torch.meshgrid(x.sum(0), x.sum(1), indexing="xy"),
    )


@case(real("n", 3), whole("n", low=0, high=4))
def repeats_from_data(x, counts):
    return x.repeat_interleave(counts, 0), torch.repeat_interleave(counts)


@case(real("n", "m"), whole("n", low=0, high=4))
def creation(x, labels):
    n, m = x.shape
    empties = [torch.empty(n, 2), torch.empty_like(x), x.new_empty(m)]
    empties += [torch.empty_strided((n, 2), (1, n)), torch.empty_permuted((n, 2), (1, 0))]
    return (
        (torch.arange(n), torch.arange(2, m + 2, 3), torch.arange(0, n, 0.5), torch.eye(n, m)),
        (torch.arange(m, dtype=torch.float32), torch.linspace(-1, 2, 7), torch.scalar_tensor(n)),
        (torch.zeros(n), torch.ones(n, 2), torch.full((m,), n), torch.full_like(x, 2.5)),
        (torch.zeros_like(labels), torch.ones_like(x), x.new_zeros(n), x.new_ones(m)),
        (x.new_full((n,), 3), x.clone().zero_(), torch.nn.functional.one_hot(labels, 4)),
        [empty.fill_(2) for empty in empties],
    )


@case(real("n", 4, 5, 3), whole("m", low=-4, high=4), whole("k", 1, low=-3, high=3))
def subscripts(x, i, j):
    return (
        (x[:, i], x[:, j], x[:, i, j], x[:, i, :, j], x[..., i, j], x[:, [0, 2], [1, 3]]),
        (aten._unsafe_index(x, [None, i]), x[:, i.int()]),
    )


@case(real("n", 4, 5), whole("m", low=-4, high=4), whole("n", low=0, high=4), real("n", 5))
def subscript_writes(x, i, picks, rows):
    a, b, c, d = (x.clone() for _ in range(4))
    batch = torch.arange(x.shape[0])
    a[:, i] = 2.0
    b[batch, picks] = rows
    c[batch, :, picks] = rows[:, :4]
    d[:, [2, 0]] = x[:, :2]
    return a, b, c, d, aten.index_put(x, [None, i, i], torch.tensor(1.5), True)


@case(real("n", "m"), mask("n", "m"), mask("n"))
def masks(x, p, q):
    a, b = x.clone(), x.clone()
    a[p] = 0.0
    b[q] = x[q] * 2
    return (
        (a, b, x[p], x[q], x.masked_select(p), x.masked_fill(p, -torch.inf), p.nonzero()),
        (x.masked_scatter(p, x * 3), p.argwhere(), p.nonzero(as_tuple=True), torch.where(q)),
        (torch.where(p, x, 0), torch.where(p, 1, 2.0), x.masked_fill(p, x.sum())),
    )


@case(real("n", 6), whole("n", 3, low=0, high=6), whole("m", low=0, high=6), real("n", "m"))
def gathers_and_scatters(x, i, j, y):
    distinct = x.argsort(1)[:, :3]
    reductions = [
        x.scatter_reduce(1, i, x, how, include_self=includes)
        for how in ("sum", "prod", "mean", "amax", "amin")
        for includes in (True, False)
    ]
    return (
        (x.gather(1, i), x.index_select(1, j), x.take(i), reductions),
        (x.scatter(1, distinct, x * 2), x.scatter(1, i, 7), x.scatter_add(1, i, x)),
        (x.index_add(1, j, y, alpha=2), x.index_fill(1, j, 3), x.index_reduce(1, j, y, "amax")),
        x.index_copy(1, torch.tensor([4, 1]), x[:, :2]),
    )


@case(real(4, 6), whole(1, 3, low=0, high=6))
def take_along(x, i):
    """The export fixes the sizes of this."""
    return x.take_along_dim(i, 1), x.take_along_dim(i)


@case(real(6, 3), whole("m", low=-1, high=6), may_fail=True)
def negative_rows(table, i):
    return torch.nn.functional.embedding(i, table)


@case(real("n", "m", 3), whole("n", "m", dtype=torch.int32), mask("n", "m"))
def sums(x, i, p):
    return (
        (x.sum(), x.sum((0, 2), keepdim=True), x.mean(1), x.mean(), x.prod(2), i.sum(1), p.sum(0)),
        (x.sum(1, dtype=torch.float64), i.prod(1), x.logsumexp((1, 2)), x.sum().sum(0)),
        (p.any(), p.all(1), i.any((0, 1)), i.all(), i.count_nonzero(), i.count_nonzero(1)),
        (x.cumsum(1), p.cumsum(1), x.cumprod(2), x.diff(dim=1), x.diff(2, 2, append=x)),
    )


@case(real("n", "m", 3), tolerance=1e-4)
def moments_and_norms(x):
    return (
        each("var std var_mean std_mean", x, 1),
        (x.var(), x.var((0, 2), unbiased=False, keepdim=True), x.std(2, correction=2)),
        [torch.linalg.vector_norm(x, p, 2) for p in (0, 1, 2, 3, torch.inf, -torch.inf)],
        (torch.linalg.norm(x, dim=1), x.norm(), aten.norm(x, 1, [1], True)),
    )


@case(special("n", "m"), whole("n", "m"))
def extremes(x, i):
    return (
        each("amax amin max min argmax argmin cummax cummin", x, 1),
        each("amax amin max min argmax argmin aminmax", i),
        (i.max(0, keepdim=True), i.argmax(keepdim=True), x.sort(stable=True, descending=True)),
    )


@case(real("n", "m"), whole("n", "m"), real("k"))
def sorting(x, i, y):
    return (
        (x.sort(0), x.argsort(1, descending=True), x.topk(2), x.topk(3, 1, largest=False)),
        (torch.searchsorted(x.sort().values, x * 2), torch.bucketize(x, y.sort().values)),
        (torch.searchsorted(torch.arange(4), i, right=True), torch.isin(i, torch.tensor([1, 3]))),
    )


@case(whole("n", 2, low=0, high=3))
def unique(i):
    options = {"return_inverse": True, "return_counts": True}
    return i.unique(), i.unique(**options), i.unique(dim=0, **options)


@case(real("n", "m"), real("m", "k"), real("m"), real(2, "n", "m"), tolerance=1e-4)
def products(a, b, v, c):
    d = b.expand(2, -1, -1)
    return (
        (a @ b, c @ b, a @ v, v @ b, a.mm(b), c.bmm(d), a.mv(v), v.dot(v), v.outer(v)),
        (torch.addmm(b.sum(0), a, b, beta=0.5, alpha=2), torch.addmv(a.sum(1), a, v)),
        (torch.baddbmm(b.sum(0), c, d), torch.einsum("bnm,mk->bkn", c, b)),
        torch.tensordot(c, b, ([2], [0])),
    )


@case(real("n", 3), real("m", 3), real("n", 3, 3), tolerance=1e-4)
def distances(x, y, square):
    functional = torch.nn.functional
    return (
        (torch.cdist(x, y, 1), torch.cdist(x, y), torch.linalg.det(square)),
        (functional.pairwise_distance(x, x * 2), functional.cosine_similarity(x[:, None], y, -1)),
    )


@case(real(5, "m"))
def pair_distances(x):
    return torch.pdist(x, 3)


@case(real("m"))
def random_numbers(x):
    """Draws differ from PyTorch's, so these say whether each has its mean, to 6 deviations."""
    ones = torch.ones(x.shape[0] * 40000)
    count = ones.shape[0]
    means = [
        (torch.rand(count), 0.5),
        (torch.rand_like(ones), 0.5),
        (ones.clone().uniform_(2, 4), 3),
        (torch.randn(count), 0),
        (torch.randn_like(ones) ** 2 / 2, 0.5),
        (torch.randint(2, 5, (count,)), 3),
        (torch.randint_like(ones, 3), 1),
        (torch.bernoulli(ones * 0.3), 0.3),
        (torch.nn.functional.dropout(ones, 0.25), 1),
        (torch.native_dropout(ones, 0.25, True)[1], 0.75),
    ]
    near = [(draws.float().mean() - mean).abs() < 0.03 for draws, mean in means]
    return near, torch.randperm(x.shape[0]).sort().values


@case(real("n", "m", 2), real("m"))
def complex_numbers(x, angles):
    z = torch.view_as_complex(x)
    turns = torch.polar(torch.ones_like(angles), angles) * torch.tensor([2 - 1j])
    mixed = (z * turns + torch.complex(x[..., 1], x[..., 0]) - 2) * angles
    moved = torch.cat([mixed, z]).t()[1:]
    return torch.view_as_real(moved), mixed.abs(), mixed.angle(), mixed.real + mixed.imag


@case(real("n", "m+1", 6), tolerance=1e-4)
def fourier(x):
    spectra = [aten._fft_r2c(x, [1, 2], norm, norm != 1) for norm in range(3)]
    spectra += [aten._fft_c2c(spectra[0], [1], norm, norm == 0) for norm in range(3)]
    signals = [aten._fft_c2r(spectra[0], [1, 2], norm, 6) for norm in range(3)]
    return [torch.view_as_real(spectrum) for spectrum in spectra], signals
