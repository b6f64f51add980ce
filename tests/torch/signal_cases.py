"""Complex numbers, Fourier transforms and windows."""

import torch
from case import case, each, mask, real
from torch import fft, linalg
from torch.nn import functional
from torch.utils import _pytree as pytree


def _parts(*results):
    leaves = pytree.tree_leaves(results)
    return [torch.view_as_real(z.resolve_conj()) if z.is_complex() else z for z in leaves]


@case(real("n", "m", 2), real("m", 2), real("m"), tolerance=1e-4)
def complex_functions(pairs, other_pairs, x):
    z, w = torch.view_as_complex(pairs), torch.view_as_complex(other_pairs)
    names = (
        "exp log sqrt square reciprocal neg negative sgn conj conj_physical absolute isnan isreal"
    )
    return _parts(
        (each(names, z), each("sqrt sgn square", (x * (x > 0) - (x < -1) * 1).cfloat())),
        each("div divide true_divide multiply subtract rsub eq ne pow", z, w),
        (z / x, x / z, z / 2j, torch.exp(1j * x), z + (1 - 2j), torch.add(z, w, alpha=2), x == 1j),
        [z**exponent for exponent in (0, 1, 2, 3, -1, -2, 0.5, -0.5, 1.7, 1j)],
        (2**z, z.conj().imag * 1, z.mH, z.H, z.adjoint(), z.float(), z.bool(), x.type_as(z)),
    )


@case(real("n", "m", 2), mask("m"), real("m"), tolerance=1e-4)
def complex_movement_and_sums(pairs, chosen, x):
    z = torch.view_as_complex(pairs)
    written = torch.zeros(z.shape, dtype=z.dtype)
    written[:, 1:] = z[:, :-1]
    written[:, 0] = 1j
    written *= 2 + 1j
    index = torch.zeros_like(chosen, dtype=torch.int64)
    return _parts(
        (written, z.sum(), z.sum(0), z.sum(-1, True), z.cumsum(1), z.diff(), z.trace()),
        (functional.pad(z, (1, 2)), functional.pad(z, (0, 0, 1, 0), value=1.5)),
        (
            functional.pad(z[:, None], (2, 1), "replicate"),
            torch.cat([z, x[None]]),
            torch.stack([z, z]),
        ),
        (torch.where(chosen, z, 0), torch.where(chosen, x, z), z.masked_fill(chosen, 2j)),
        (
            torch.ones_like(z),
            z.new_zeros(2),
            torch.full_like(z, 2, dtype=torch.int32),
            torch.full((2,), 1j),
            torch.eye(2, dtype=z.dtype),
        ),
        (z.roll(1, 1), z.repeat(2, 1), z.tril(), z.diag(), fft.fftshift(z), z[:, chosen]),
        (z.index_add(1, index, z), z.norm(), linalg.vector_norm(z, 1, 1), linalg.norm(z, dim=0)),
    )


@case(real(3, 4, 2))
def writes_to_parts(pairs):
    copy = pairs.clone()
    z = torch.view_as_complex(copy)
    row = z[1]
    z.mul_(1j)
    z.real[0] = 1
    z[1:].imag.add_(2)
    torch.view_as_real(z)[2, :, 0] = 3
    return _parts(copy, row, z.mean(-1, True))


@case(real("n", "m", 2), real("m", 3, 2), tolerance=1e-4)
def complex_products(left, right):
    a, b = torch.view_as_complex(left), torch.view_as_complex(right)
    v, bias = b[:, 0], b.sum(0)
    return _parts(
        (a @ b, a.mm(b), a[None].bmm(b[None]), a.mv(v), v.dot(v), v.vdot(b[:, 1]), v.outer(bias)),
        (torch.addmm(bias, a, b, beta=2), functional.linear(a, b.T, bias), linalg.vecdot(a, v)),
        (torch.einsum("ij,jk,k->i", a, b, bias), torch.tensordot(a, b, 1), a.inner(v)),
        functional.conv1d(a[..., None], b.T[..., None], bias),
    )


@case(real("n+1", "m+1", 6), tolerance=1e-4)
def transforms(x):
    z = torch.complex(x, x.flip(2))
    return _parts(
        [
            each("fft ifft rfft ihfft irfft hfft".replace("fft", "fft" + kind), x[:, :2], of=fft)
            for kind in ("", "2")
        ],
        each("fftn ifftn irfftn hfftn", z[:, :2], (3, -1), norm="ortho", of=fft),
        each("rfftn ihfftn", x, (4, 5), (2, 1), "forward", of=fft),
        (fft.rfft(x, dim=1), fft.irfft(z, x.shape[1], 1), fft.hfft(z, 7, norm="forward")),
        (fft.fftn(x[0, :2].long()), fft.irfft(fft.rfft(x, 64), 64)),
    )


@case(real("n+1", "8*m+40"), tolerance=1e-4)
def short_time_transforms(x):
    hann = torch.hann_window(32)
    spectrum = torch.stft(x, 32, window=hann, return_complex=True)
    short = {"n_fft": 14, "hop_length": 4, "win_length": 9, "window": torch.hamming_window(9)}
    whole = torch.stft(x[0], **short, normalized=True, onesided=False, return_complex=True)
    return _parts(
        (spectrum, whole, torch.stft(x, 16, center=False, return_complex=False)),
        torch.stft(x, 16, 5, 8, center=False, align_to_window=True, return_complex=True),
        torch.stft(x * (1 + 2j), 8, pad_mode="constant"),
        (torch.istft(spectrum * 1j, 32, window=hann), torch.istft(spectrum, 32, center=False)),
        torch.istft(spectrum, 32, window=hann, length=37),
        [
            torch.istft(whole * (1 + 1j), **short, normalized=True, return_complex=c)
            for c in (False, True)
        ],
    )


@case(real("n"))
def windows_and_frequencies(x):
    names = "hann_window hamming_window blackman_window bartlett_window kaiser_window"
    return (
        [each(names, size, periodic) for size in (0, 1, 2, 9) for periodic in (False, True)],
        (each(names, 8, dtype=torch.float64), torch.hamming_window(5, True, 0.6, 0.3), x + 1),
        (each("fftfreq rfftfreq", 7, of=fft), each("fftfreq rfftfreq", 8, 0.1, of=fft)),
    )
