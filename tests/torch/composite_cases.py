"""Operators that are saved whole, though PyTorch makes them of others."""

import torch
from case import case, each, mask, real, special, unit, whole
from torch import linalg, nn
from torch.nn import functional
from torch.nn.utils import parametrizations, rnn

aten = torch.ops.aten


@case(real("n", "m"), whole("m"), real("k", "m"))
def assembly(x, i, y):
    parts = [x.sum(), i, x, x[None]]
    return (
        [each("atleast_1d atleast_2d atleast_3d", part) for part in parts],
        each("atleast_1d atleast_2d atleast_3d", parts),
        (torch.block_diag(x, i, y.sum(), y), torch.cartesian_prod(i, i[:2] + 1, i)),
        (torch.cartesian_prod(i), torch.column_stack([i, x.T]), torch.row_stack([x, i])),
        (torch.dstack([x, -x]), torch.dstack([i, i])),
        rnn.pad_sequence([x, y]),
        rnn.pad_sequence([i[1:], i], batch_first=True, padding_value=-1),
        (torch.tensor(x.shape) * 2, torch.tensor([x.shape[0], 0.5])),
        x.new_empty_strided((2, 3), (3, 1)).zero_(),
    )


def _pad_in_front(graph):
    (node,) = graph.find_nodes(op="call_function", target=aten.pad_sequence.default)
    node.update_kwarg("padding_side", "left")
    graph.owning_module.recompile()


# PyTorch 2.10 runs this, but cannot trace it.
@case(real("n", 2), real("m", 2), edit=_pad_in_front, decomposes=False)
def sequences_padded_in_front(x, y):
    return rnn.pad_sequence([x, y])


@case(real("n+4", "m+3"), whole("m+3"), real("n", 4, 6))
def diagonals_and_turns(x, i, cube):
    return (
        [(x.diag(offset), i.diag(offset), x.diagflat(offset)) for offset in (0, 1, -2)],
        (x.trace(), i.int().diag().trace(), linalg.diagonal(cube, offset=1)),
        (torch.ones(3, 4).fill_diagonal_(7), torch.zeros(9, 2).fill_diagonal_(1, wrap=True)),
        (cube.new_zeros(3, 3, 3).fill_diagonal_(2), x.fliplr(), x.flipud(), x.msort()),
        [(x.rot90(turns), cube.rot90(turns, (2, 0))) for turns in (-1, 0, 1, 2)],
        each("fftshift ifftshift", x, of=torch.fft),
        each("fftshift ifftshift", cube, 0, of=torch.fft),
        (cube.hsplit(2), cube.dsplit([1, 4]), cube[:, 0].T.vsplit(3), i.hsplit([1])),
        (cube.unsafe_split(4, 2), cube.unsafe_chunk(2, 1), cube.unsafe_split_with_sizes([1, 3], 1)),
        (x.real, x.H, cube.mH, cube.adjoint()),
    )


@case(real("n", 4))
def writes_through_composite_views(x):
    y = x.clone()
    y.hsplit(2)[1].add_(1)
    torch.atleast_3d(y).mul_(2)
    y.H[0] = 5
    return y


@case(special("n", "m"), real("m"), whole("m"))
def composite_functions(x, y, i):
    aliases = each("erfc exp2 expm1 log1p logit round sinc ndtr", x, of=torch.special)
    return (
        (aliases, each("softmax log_softmax logsumexp", y, 0, of=torch.special)),
        (each("sinc angle isreal", x), each("sinc angle", i), torch.special.xlogy(x, y)),
        (torch.heaviside(x, y), torch.heaviside(i, -i), torch.ldexp(x, i), torch.ldexp(i, y)),
        (torch.logaddexp2(x, y), x.float_power(0.3), torch.float_power(1.1, i), i.float_power(y)),
        (torch.logspace(-1, 2, 7), torch.logspace(0, 5, 6, 2, dtype=torch.int64)),
        (functional.rrelu(x), functional.feature_alpha_dropout(x, 0.5)),
    )


@case(real("n", "m"), real("m"), real("n", 3, 3), whole("m", 3), tolerance=1e-4)
def composite_products(x, v, squares, i):
    return (
        (torch.inner(x, x), torch.inner(v, x), torch.inner(v.sum(), x), torch.ger(v, v)),
        (torch.vdot(v, v), linalg.vecdot(x, v)),
        (torch.addr(x, x.sum(1), v, beta=2, alpha=-1), linalg.matmul(x, v), squares.det()),
        (torch.cross(i, i.flip(0), 1), linalg.cross(squares, squares[:, :1] + 1)),
        (torch.cross(squares, squares.mT, -2), torch.cross(squares.sum(0), squares.sum(0).T)),
        torch.addbmm(torch.ones(3), squares, squares.mT, alpha=0.5),
    )


@case(real("n", "m", 3), special("n", "m"), unit("m"), whole("n", "m"), tolerance=1e-4)
def composite_reductions(x, holes, points, i):
    return (
        (each("nansum nanmean", holes), each("nansum nanmean", holes, 1, True), i.nansum(0)),
        (linalg.matrix_norm(x), linalg.norm(x.sum(0), 1), aten.frobenius_norm(x, [0, 2])),
        (x.renorm(2, 1, 1.5), x.renorm(torch.inf, -1, 2)),
        (x.sum_to_size(1, 3), x.sum_to_size(x.shape[0], 1, 1), x.sum_to_size(x.shape)),
        each("trapezoid trapz cumulative_trapezoid", x, points, dim=1),
        (each("trapezoid cumulative_trapezoid", i, dx=0.5), torch.trapezoid(x, x.cos(), dim=0)),
    )


# PyTorch's tracer fixes the sizes that these see.
@case(real(4, 5, 3), whole(2, 3), tolerance=1e-4)
def composites_of_fixed_sizes(x, i):
    matrix, v = x[:, :, 0], x[0, :, 1]
    orders = ("fro", 1, -1, torch.inf, -torch.inf)
    return (
        (torch.kron(matrix, i), torch.kron(v, x), torch.chain_matmul(matrix, matrix.T)),
        (linalg.multi_dot([matrix, matrix.T, matrix, v]), linalg.multi_dot([v, matrix.T, matrix])),
        [(linalg.matrix_norm(x, order), linalg.norm(x, order, (2, 1), True)) for order in orders],
        (torch.norm_except_dim(x, 2, 1), aten.native_channel_shuffle(x[None], 2)),
    )


# For no samples, PyTorch's mean of a loss over classes is whatever lay in memory.
@case(*[real("n+1", 5)] * 3, mask("n+1"), whole("n+1", low=0, high=5))
def margin_losses(x, y, z, agrees, labels):
    signs = agrees * 2 - 1
    return [
        (
            functional.margin_ranking_loss(x[:, 0], y[:, 0], signs, 0.3, reduction=how),
            functional.hinge_embedding_loss(x[:, 0], signs, 0.5, reduction=how),
            functional.cosine_embedding_loss(x, y, signs, 0.1, reduction=how),
            functional.triplet_margin_loss(x, y, z, 2.0, p, swap=p == 1, reduction=how),
            functional.soft_margin_loss(x, y.sign(), reduction=how),
            functional.multi_margin_loss(x, labels, p, 0.7, torch.arange(5.0), reduction=how),
            functional.poisson_nll_loss(x.abs(), y.abs() * 2, p == 1, p == 2, reduction=how),
        )
        for how, p in (("none", 1), ("mean", 2), ("sum", 1))
    ]


@case(real("n+1", 5), whole("n+1", 5, low=-1, high=5), decomposes=False)
def multilabel_margin_losses(x, labels):
    return [functional.multilabel_margin_loss(x, labels, reduction=how) for how in ("none", "mean")]


@case(real("n+1", 2, "2*m", 5))
def unpooling(x):
    volume = x[:, None]
    return (
        functional.max_unpool1d(*functional.max_pool1d(x[:, 0], 2, return_indices=True), 2),
        functional.max_unpool2d(
            *functional.max_pool2d(x, 2, return_indices=True), 2, output_size=x.shape
        ),
        functional.max_unpool2d(*functional.max_pool2d(x[0, :, :, :4], 2, return_indices=True), 2),
        functional.max_unpool3d(*functional.max_pool3d(volume[..., :4], 2, return_indices=True), 2),
    )


def _reparametrized():
    linears = [
        normalize(nn.Linear(4, 3))
        for normalize in (nn.utils.spectral_norm, parametrizations.spectral_norm)
    ]
    lstms = [
        nn.LSTM(4, 6, 2, bidirectional=True, proj_size=3),
        nn.LSTM(4, 5, bias=False, batch_first=True, proj_size=2),
    ]
    return [layer.eval() for layer in linears + lstms]


@case(real(3, 2, 4), layers=_reparametrized)
def spectral_norms_and_projections(*arguments):
    *layers, x = arguments
    return [layer(x) for layer in layers]


def _mixed():
    return [
        nn.Linear(8, 8),
        nn.Conv1d(2, 2, 3),
        nn.LayerNorm(8),
        nn.BatchNorm1d(2).eval(),
        nn.PReLU(),
    ]


# PyTorch cannot run the decomposed form of this.
@case(real("n", 2, 8), layers=_mixed, tolerance=2e-2, decomposes=False)
def autocast(linear, convolution, layer_norm, batch_norm, prelu, x):
    with torch.autocast("cpu"):
        y = linear(x)
        results = [y, convolution(x), layer_norm(y), batch_norm(y), prelu(x), x + y, y @ x.mT]
        results += [
            functional.scaled_dot_product_attention(x, y, x),
            torch.einsum("nij,nkj->nik", x, y),
        ]
        results += [functional.mse_loss(y, x), y.prod(1)]
        results += [torch.cat([x, y]), torch.fft.rfft(y).abs(), y.clone().add_(x)]
        with torch.autocast("cpu", enabled=False):
            results.append(linear(x))
        with torch.no_grad(), torch.autocast("cpu", torch.float16):
            results.append(linear(y))
    return [result.float() for result in results]


# In bfloat16, 1 + 2^-10 is 1, so each difference is 0 only if the operands were converted.
@case(whole("n", 4))
def autocast_rounds_operands(i):
    x = torch.cat([i * (1 + 2**-10), -i], 1)
    with torch.autocast("cpu"):
        return functional.linear(x, torch.ones(3, 8)).float(), (x @ torch.ones(8)).float()
