"""The layers of torch.nn and torchvision."""

import functools

import torch
import torchvision
from case import case, each, mask, real, special, unit, whole
from torch import nn
from torch.nn import functional

aten = torch.ops.aten
REDUCTIONS = ("none", "mean", "sum")


@case(real("n", 4, "m"), real(4))
def activations(x, slopes):
    x = x * 4
    names = "celu elu gelu hardshrink hardsigmoid hardswish hardtanh leaky_relu logsigmoid mish "
    return (
        each(names + "relu relu6 selu silu softplus softshrink softsign", x, of=functional),
        (functional.gelu(x, approximate="tanh"), functional.elu(x, 0.5), functional.glu(x, 1)),
        (functional.softplus(x, 2, 3), functional.threshold(x, 1, -2), x.prelu(slopes)),
        (x.softmax(1), x.log_softmax(-1), x.softmax(2, torch.float64), aten.relu6(x)),
        aten._safe_softmax(x.masked_fill(x < 1, -torch.inf), 1),
        each("dropout dropout1d alpha_dropout", x, training=False, of=functional),
    )


@case(
    real("n", "m", 6),
    layers=lambda: [nn.Linear(6, 20), nn.Linear(6, 1, bias=False), nn.Bilinear(6, 6, 3)],
)
def linear(wide, narrow, bilinear, x):
    rows = x[:, 0]
    triple = aten._trilinear(rows, bilinear.weight, rows, [1, 3], [0], [1, 2], [2, 3])
    return wide(x), narrow(x), bilinear(x, x), wide(x.sum((0, 1))), triple


@case(real("n", 4, "m", 8), real("n", 2, "k", 8), mask("m", "k"), real("n", 1, "m", "k"))
def attention(q, kv, admitted, bias):
    attend = functional.scaled_dot_product_attention
    k = kv.repeat(1, 2, 1, 1)
    return (
        (attend(q, k, k), attend(q, k, k, admitted), attend(q, k, k, bias, scale=0.5)),
        (attend(q, k, k, is_causal=True), attend(q, kv, kv, enable_gqa=True)),
        (attend(q[:, 0], k[:, 0], k[:, 1]), attend(q[None], k[None], k[None], bias[None])),
    )


@case(
    real("n", "m", 8),
    layers=lambda: [nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval()],
)
def transformer(layer, x):
    return layer(x)


def _norms():
    layers = [nn.BatchNorm1d(4), nn.InstanceNorm1d(4, affine=True), nn.GroupNorm(2, 4)]
    layers += [nn.InstanceNorm1d(4, track_running_stats=True), nn.LayerNorm(4), nn.RMSNorm(4)]
    for layer in layers:
        for tensor in layer.state_dict().values():
            tensor.copy_(torch.rand(tensor.shape) + 0.5)
    return [layer.eval() for layer in layers]


@case(real("n", 4, "m+2"), layers=_norms, tolerance=1e-4)
def norms(batch, instance, group, tracked, layer, rms, x):
    return (
        (batch(x), instance(x), group(x), tracked(x), layer(x.mT), rms(x.mT)),
        (aten.native_layer_norm(x.mT, [4], None, None, 1e-3), functional.normalize(x)),
        torch._weight_norm(x, x.sum((1, 2), keepdim=True)),
    )


@case(
    real("n+1", 4, "m+2"),
    layers=lambda: [nn.BatchNorm1d(4), nn.BatchNorm1d(4, track_running_stats=False)],
    tolerance=1e-4,
)
def batch_norm_in_training(tracked, untracked, x):
    return tracked(x), untracked(x), tracked.running_mean * 1, tracked.running_var * 1


@case(
    real("n", 4, "m+4", "k+4"),
    layers=lambda: [
        nn.Conv1d(4, 6, 3, 2, 1),
        nn.Conv2d(4, 8, (3, 2), (1, 2), (1, 0), (2, 1), groups=2),
        nn.Conv2d(4, 4, (4, 3), padding="same", groups=4, bias=False),
        nn.Conv3d(1, 2, 2),
        nn.ConvTranspose1d(4, 2, 3, 2),
        nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, groups=2),
        nn.ConvTranspose3d(1, 2, 2, dilation=2),
    ],
)
def convolutions(line, plane, same, volume, up_line, up_plane, up_volume, x):
    return (
        (line(x[..., 0]), plane(x), same(x), volume(x[:, None]), plane(x.sum(0))),
        (up_line(x[..., 0]), up_plane(x), up_volume(x[:, None])),
    )


@case(real("n", 4, "m+5", "k+5"), real("n", 2, 9))
def pools(x, line):
    results = []
    for rank, image in [(1, line), (2, x), (3, x[:, None])]:
        results += each(f"max_pool{rank}d avg_pool{rank}d", image, 2, of=functional)
        results += each(f"max_pool{rank}d_with_indices", image, 3, 2, 1, of=functional)
    return (
        (results, functional.max_pool2d(x, 2, 2, 1, 2, ceil_mode=True)),
        functional.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
        functional.avg_pool2d(x, 3, 2, 1, count_include_pad=False),
        functional.avg_pool2d(x, 3, 2, 1, True, divisor_override=5),
    )


@case(real("n", 4, "m+2", "k+2"))
def adaptive_averages(x):
    return (
        (functional.adaptive_avg_pool1d(x[..., 0], 4), functional.adaptive_avg_pool2d(x, 1)),
        (functional.adaptive_avg_pool2d(x, (2, 5)), functional.adaptive_avg_pool3d(x, (3, 2, 3))),
    )


@case(real("n", 4, 7, 6))
def adaptive_maxima(x):
    return [
        getattr(functional, f"adaptive_max_pool{rank}d")(image, 3, return_indices=True)
        for rank, image in [(1, x[..., 0]), (2, x), (3, x)]
    ]


@case(real("n+1", 4, 6, 8))
def patches(x):
    columns = functional.unfold(x, (2, 3), 2, 1, 2)
    return (
        (columns, functional.fold(columns, (6, 8), (2, 3), 2, 1, 2), torch.channel_shuffle(x, 2)),
        (functional.pixel_shuffle(x, 2), functional.pixel_unshuffle(x, 2)),
    )


@case(real("n", 3, "m+3", "k+3"))
def padding(x):
    results = [
        functional.pad(x, (1, -1, 0, 2), value=3),
        functional.pad(x, (1, 2, 2, 0), "circular"),
    ]
    for rank, image in [(1, x[..., 0]), (2, x), (3, x)]:
        pads = [2, 1] * rank
        results += each(f"reflection_pad{rank}d replication_pad{rank}d", image, pads, of=aten)
    return [*results, functional.pad(x, (1, 2, 0, 1), "reflect"), aten.constant_pad_nd(x, [1, 1])]


def _resized(x, modes, **options):
    rank = x.dim() - 2
    targets = [{"scale_factor": 2}, {"scale_factor": 0.7}, {"size": (11, 6, 3)[:rank]}]
    return [functional.interpolate(x, mode=m, **t, **options) for m in modes for t in targets]


@case(real("n", 2, "m+4", "k+4"), tolerance=1e-4)
def resizing_images(x):
    return (
        _resized(x, ["nearest", "bilinear"]),
        _resized(x, ["bilinear"], align_corners=True),
        _resized(x, ["bilinear", "bicubic"], antialias=True),
    )


@case(real("n", 2, 6, 7), tolerance=1e-4)
def resizing_by_little_or_nothing(x):
    return (
        [functional.interpolate(x, scale_factor=scale) for scale in (1.15, 2.15)],
        functional.interpolate(x, scale_factor=1.1, mode="bicubic", antialias=True),
    )


@case(real("n", 2, 5), tolerance=1e-4)
def edges_and_tails(x):
    return (
        [functional.pad(x, (3, -3), mode) for mode in ("reflect", "replicate")],
        torch.erfc(x.clamp(-2, 2) * 4).log(),
        torch.arange(0, 5, 1.5, dtype=torch.long) + x.long(),
    )


@case(real("n", 2, "m+4", "k+4"), tolerance=1e-4)
def resizing_otherwise(x):
    return (
        functional.interpolate(x, scale_factor=1.5, mode="bicubic"),
        functional.interpolate(x, (5, 9), mode="nearest-exact"),
        _resized(x[..., 0], ["nearest", "nearest-exact", "linear"]),
        [
            functional.interpolate(x[:, None], (3, 5, 4), mode=mode)
            for mode in ("nearest", "nearest-exact", "trilinear")
        ],
    )


@case(real("n", 2, "m+1", "k+1"), real("n", 2, 3), real("n", 2, 2, 3, 3), tolerance=1e-4)
def grids(x, theta, points):
    grid = functional.affine_grid(theta, [x.shape[0], 2, 3, 4], align_corners=False)
    return (
        functional.grid_sample(x, grid, align_corners=False),
        aten.grid_sampler_2d(x, grid, 1, 1, True),
        aten.grid_sampler_3d(x[:, None], points, 0, 2, False),
    )


@case(real(9, 4), whole("n", 3, low=0, high=9), whole("m+4", low=0, high=9))
def embeddings(table, rows, flat):
    offsets = torch.tensor([0, 2, 2, 3])
    return (
        aten._embedding_bag(table, flat, offsets)[0],
        functional.embedding(rows, table, padding_idx=1),
        [functional.embedding_bag(flat, table, offsets, mode=m) for m in ("sum", "mean", "max")],
        functional.embedding_bag(flat, table, offsets, padding_idx=2),
        functional.embedding_bag(flat, table, offsets, mode="sum", per_sample_weights=flat * 0.5),
    )


@case(unit("n", "m"), unit("n", "m"), unit("m"))
def regression_losses(x, y, weights):
    names = "mse_loss l1_loss smooth_l1_loss huber_loss binary_cross_entropy kl_div"
    return (
        [each(names, x, y, reduction=how, of=functional) for how in REDUCTIONS],
        (functional.huber_loss(x, y, delta=0.2), functional.smooth_l1_loss(x, y, beta=0.3)),
        functional.binary_cross_entropy_with_logits(x * 9 - 4, y, weights, pos_weight=weights),
        (functional.kl_div(x, y, log_target=True), aten.l1_loss(x, y)),
    )


@case(real(6, 5), whole(6, low=0, high=5), unit(5))
def smoothed_losses(x, labels, weights):
    """The export fixes the sizes of these."""
    entropy = functools.partial(functional.cross_entropy, weight=weights, label_smoothing=0.1)
    by_label = [entropy(x, labels, ignore_index=2, reduction=how) for how in REDUCTIONS]
    return by_label, entropy(x, x.softmax(1))


@case(real("n", 5), whole("n", low=0, high=5), unit(5), real("n", 5, "m"))
def classification_losses(x, labels, weights, maps):
    entropy = functional.cross_entropy
    return (
        [entropy(x, labels, weights, ignore_index=2, reduction=how) for how in REDUCTIONS],
        entropy(maps, (-maps).argmax(1)),
        (functional.nll_loss(x, labels), aten.nll_loss(x, labels), entropy(x[0], labels[0])),
    )


@case(
    real("n+2", 3, 4),
    layers=lambda: [
        nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True),
        nn.GRU(4, 5, batch_first=True),
        nn.RNN(4, 5, batch_first=True, bias=False),
        nn.RNN(4, 5, batch_first=True, nonlinearity="relu"),
    ],
)
def recurrent_layers(*arguments):
    *layers, x = arguments
    return [layer(x) for layer in layers], layers[0](x)[1][0][-1].relu()


@case(
    real("n", 4),
    layers=lambda: [
        nn.LSTMCell(4, 5),
        nn.GRUCell(4, 5),
        nn.RNNCell(4, 5),
        nn.RNNCell(4, 5, nonlinearity="relu"),
    ],
)
def recurrent_cells(*arguments):
    *cells, x = arguments
    return [cell(x, cell(x)) for cell in cells]


@case(unit("m", 4), unit("m"), real(2, 3, 9, 8), tolerance=1e-4)
def detection(corners, scores, image):
    boxes = torch.cat([corners[:, :2] * 3, corners[:, :2] * 3 + corners[:, 2:] * 6], 1)
    regions = torch.cat([(scores[:, None] > 0.5).float(), boxes], 1)
    return (
        (torchvision.ops.nms(boxes, scores, 0.3), torchvision.ops.nms(corners, scores, 0.1)),
        torchvision.ops.roi_align(image, regions, (2, 3), 0.9, 2, aligned=True),
        torchvision.ops.roi_align(image, regions, 2),
        torchvision.ops.roi_pool(image, regions, 2),
    )


@case(real("n", 4, 5, 6), real("n", 8, 4, 5), unit("n", 4, 4, 5), real(3, 4, 2, 2), tolerance=1e-4)
def deformable_convolution(x, offsets, gates, weights):
    deform = torchvision.ops.deform_conv2d
    return deform(x, offsets, weights), deform(x, offsets, weights, weights[:, 0, 0, 0], mask=gates)


@case(special("n", "m"))
def activations_keep_nan(x):
    return each("relu hardtanh sigmoid tanh leaky_relu elu softplus", x, of=functional)
