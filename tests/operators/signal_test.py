import numpy as np
import pytest

import limber
from tests.operators.text_model import TextModel, assert_outputs

random = np.random.default_rng(0)


def parts(z):
    return np.stack([z.real, z.imag], axis=-1)


def test_any_length_is_accurate():
    model = TextModel("double[b, n, 2] x", "y = DFT(x)  back = DFT<inverse = 1>(y)")
    for batch, length in [(3, 1), (2, 2), (0, 5), (3, 12), (1, 2**16), (1, 65537)]:
        z = random.normal(size=(batch, length)) + 1j * random.normal(size=(batch, length))
        expected = {"y": parts(np.fft.fft(z)), "back": parts(z)}
        assert_outputs(model(x=parts(z)), expected, atol=1e-13 * np.sqrt(length))


def test_one_sided_transforms_cut_and_pad():
    model = TextModel(
        "float[n, b, 1] x, int64 length",
        """y = DFT<onesided = 1>(x, length, zero)
           back = DFT<onesided = 1, inverse = 1>(y, length, zero)""",
        zero=0,
    )
    x = random.normal(size=(10, 3)).astype(np.float32)
    for length in [7, 16]:
        y = np.fft.rfft(x, length, axis=0)
        expected = {"y": parts(y), "back": np.fft.irfft(y, length, axis=0)[..., None]}
        assert_outputs(model(x=x[..., None], length=length), expected, atol=1e-5)
    for length in [0, 2**62]:
        with pytest.raises(limber.InputError, match=f"got {length}"):
            model(x=x[..., None], length=length)


def test_frames_of_a_fixed_length():
    window = np.hanning(100).astype(np.float32)
    model = TextModel(
        "float[b, n, 1] x",
        "y = STFT(x, hop, window)  back = DFT<onesided = 1, inverse = 1>(y)",
        hop=30,
        window=window,
    )
    for length in [100, 489]:
        x = random.normal(size=(2, length)).astype(np.float32)
        frames = np.lib.stride_tricks.sliding_window_view(x, 100, axis=1)[:, ::30] * window
        expected = {"y": parts(np.fft.rfft(frames)), "back": frames[..., None]}
        assert_outputs(model(x=x[..., None]), expected, atol=2e-5)
    with pytest.raises(limber.InputError, match="frame length"):
        model(x=np.zeros((1, 99, 1), np.float32))


def test_a_spectrogram_has_phases():
    model = TextModel(
        "float[1, n] x, int64 length",
        "fixed = STFT(x, hop, , twenty)  given = STFT(x, hop, , length)",
        hop=5,
        twenty=20,
    )
    x = random.normal(size=(1, 400)).astype(np.float32)
    for length, is_noisy in [(16, False), (12, True)]:
        y = model(x=x, length=length)
        for name, size, noise in [("fixed", 20, -1), ("given", length, -is_noisy)]:
            frames = np.lib.stride_tricks.sliding_window_view(x, size, axis=1)[:, ::5]
            np.testing.assert_allclose(y[name], parts(np.fft.rfft(frames)), atol=1e-5)
            real, imaginary = np.sign(y[name][0, :, 0].T)
            np.testing.assert_array_equal(imaginary, noise * real)
    # Frames like these nearly cancel in the upper bins, where a phase must not be 0 / 0.
    smooth = np.linspace(1, 2, 4000, dtype=np.float32)[None]
    assert model(x=smooth, length=16)["fixed"].any(-1).all()


def test_mel_weights_match_the_reference():
    model = TextModel(
        "int64 bands, int64 length",
        "y = MelWeightMatrix(bands, length, rate, low, high)",
        rate=16000,
        low=np.float32(20),
        high=np.float32(7600),
    )
    for inputs in [{"bands": 80, "length": 400}, {"bands": 23, "length": 2047}]:
        assert_outputs(model(**inputs), model.reference(**inputs), atol=1e-7)
