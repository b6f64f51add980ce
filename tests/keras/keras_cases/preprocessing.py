"""What comes before a network: images, sound and classes."""

import numpy as np
from keras import layers, ops

from .case import FORMATS, HAS_TENSORFLOW, IS_NEW, In, case, image

IMAGE = ("b", "h", "w", 3)
AUGMENTATIONS = """Brightness ColorDegeneration Contrast ElasticTransform Erasing GaussianBlur
    Grayscale Hue Invert Perspective Rotation Saturation Sharpness"""


@case(IMAGE, In(IMAGE, "uint8"))
def augmentation(x, pixels):
    augmentations = [getattr(layers, f"Random{name}")(0.3) for name in AUGMENTATIONS.split()]
    augmentations += [
        layers.AugMix(),
        layers.CutMix(),
        layers.Pipeline([layers.Equalization()]),
        layers.MixUp(),
        layers.RandAugment(),
        layers.RandomColorJitter(brightness_factor=0.3),
        layers.RandomCrop(4, 3),
        layers.RandomFlip(),
        layers.RandomPosterization(4),
        layers.RandomShear(0.2, 0.2),
        layers.RandomTranslation(0.2, 0.2),
        layers.RandomZoom(0.2),
        layers.Solarization(),
        *([layers.Mosaic()] if IS_NEW else []),
    ]
    return [augment(z) for augment in augmentations for z in (x, pixels)]


@case(IMAGE, In(IMAGE, "uint8"))
def preprocessing(x, pixels):
    return [
        layers.Rescaling(1 / 255, -1)(pixels),
        layers.Rescaling([1.0, 2.0, 3.0], 0.5)(x),
        layers.Normalization()(x),
        layers.Normalization(axis=None, mean=1.0, variance=4.0)(pixels),
        layers.Normalization(mean=[1, 2, 3], variance=[4.0, 0.5, 6.0], invert=True)(x),
        layers.Resizing(7, 11)(x),
        layers.Resizing(5, 4, antialias=True)(x),
        layers.Resizing(5, 4, "bicubic", antialias=True)(x),
        layers.Resizing(13, 5, interpolation="nearest")(x),
        layers.Resizing(4, 8, crop_to_aspect_ratio=True)(x),
        layers.Resizing(6, 4, pad_to_aspect_ratio=True, fill_value=2.0)(x),
        layers.Resizing(2, 8, pad_to_aspect_ratio=True)(x[0]),
        layers.Resizing(4, 4)(pixels),
        layers.CenterCrop(5, 4)(x),
        layers.CenterCrop(8, 10)(pixels),
        layers.AutoContrast((-1, 2))(x),
        layers.AutoContrast((0, 9))(pixels[:, :1, :2]),
        layers.Pipeline([layers.RandomFlip(), layers.Rescaling(2.0), layers.Dense(2)])(x),
    ]


def image_operations(x, matrices, data_format):
    def apply(name, *arguments, on=x, **options):
        return getattr(ops.image, name)(on, *arguments, data_format=data_format, **options)

    colors = ops.sigmoid(x)
    transform = ops.pad(matrices, ((0, 0), (0, 2)))
    blocks = apply("resize", (4, 6), crop_to_aspect_ratio=True)
    return [
        blocks,
        apply("crop_images", 1, None, None, 1, target_height=3, target_width=4),
        apply("pad_images", 1, None, None, 2, target_height=14, target_width=30),
        apply("extract_patches", 3),
        apply("extract_patches", (2, 3), strides=1, dilation_rate=2, padding="same"),
        apply("rgb_to_grayscale"),
        apply("rgb_to_hsv", on=colors),
        apply("hsv_to_rgb", on=colors),
        apply("gaussian_blur", (3, 4) if IS_NEW else (5, 5), (0.8, 2.0)),
        apply("affine_transform", transform * 1, fill_value=0.5),
        apply("affine_transform", transform * 2, fill_mode="reflect"),
        apply("affine_transform", transform * 3, "nearest", fill_mode="mirror"),
        ops.image.map_coordinates(x[0, 0], ops.reshape(matrices * 2, (2, -1)), 1, "nearest"),
        ops.depth_to_space(apply("extract_patches", 2), 2, data_format),
        ops.space_to_depth(blocks, 2, data_format),
    ]


for data_format in FORMATS:
    case(
        image(2, data_format, 3), ("b", 6), name=f"image_operations_{data_format}", tolerance=1e-4
    )(lambda x, matrices, data_format=data_format: image_operations(x, matrices, data_format))


@case(("b", 5), In(("b", 5), "int32"), In(("b", 1), "int64"))
def encoding(x, ids, single):
    bounds = [-0.5, 0.0, 1.0, 3.0]
    return [
        *(layers.Discretization(bounds, output_mode=mode)(x) for mode in ("int", "one_hot")),
        *(layers.Discretization(bounds, output_mode=mode)(ids) for mode in ("multi_hot", "count")),
        layers.Discretization(bounds)(ops.log(x)),
        *(layers.CategoryEncoding(9, mode)(ids - 2) for mode in ("one_hot", "multi_hot", "count")),
        layers.CategoryEncoding(9, "one_hot")(single),
        layers.CategoryEncoding(9, "count")(ids, count_weights=x),
        ops.digitize(x, np.array(bounds)),
        ops.multi_hot(ids, 9),
        ops.one_hot(ids, 9, axis=1),
    ]


SAMPLES = ({"b": 2, "n": 200}, {"b": 1, "n": 64}, {"b": 3, "n": 333})


@case(("b", "n"), ("b", "n", 2), sizes=SAMPLES, tolerance=1e-4)
def spectrograms(x, stereo):
    def stft(mode, signal=stereo, **options):
        return layers.STFTSpectrogram(mode, 24, fft_length=32, window=None, **options)(signal)

    first = {"signal": ops.transpose(stereo, (0, 2, 1)), "data_format": "channels_first"}
    return [
        layers.MelSpectrogram(64, 16, num_mel_bins=8, top_db=20.0, ref_power=2.0)(x),
        layers.MelSpectrogram(50, 7, 31, "hamming", 8000, 5, 0.0, 3e3, False, mag_exp=1.0)(x[0]),
        *(stft(mode) for mode in ("log", "magnitude", "psd", "real", "imag", "stft")),
        ops.cos(stft("angle")),
        stft("log", frame_step=5, padding="same", expand_dims=True),
        stft("psd", **first),
        stft("stft", expand_dims=True, **first),
    ]


@case(("b", "n"), ("b", "n"), sizes=SAMPLES, tolerance=1e-4)
def fourier_operations(x, y):
    frames = ops.stft(x, 16, 4, 16)
    padded = ops.stft(x, 11, 5, 16, "hamming", center=False)
    return [
        *ops.rfft(x),
        *ops.rfft(x, 100),
        ops.irfft((x, y)),
        ops.irfft((x, y), 21),
        *frames,
        *padded,
        *ops.stft(x[0], 8, 8, 8, None),
        ops.istft(frames, 16, 4, 16),
        ops.istft(padded, 11, 5, 16, 40, "hamming", center=False),
        ops.istft(frames, 16, 4, 16, window=None),
        ops.extract_sequences(x, 5, 3),
    ]


def lookups(ids):
    known = [7, 2, 40, 5]
    adapted = layers.IntegerLookup(mask_token=1, num_oov_indices=2)
    adapted.adapt(np.array([3, 8, 3, 1, 6, 8, 3]))
    return [
        adapted(ids),
        layers.IntegerLookup(vocabulary=known)(ids),
        layers.IntegerLookup(vocabulary=[-1, -1, -1, *known], num_oov_indices=3)(ids - 4),
        layers.IntegerLookup(vocabulary=known, mask_token=9, invert=True)(ids - 2),
        *(
            layers.IntegerLookup(8, 1, 3, vocabulary=known, output_mode=mode, **options)(ids)
            for mode in ("one_hot", "multi_hot", "count")
            for options in ({}, {"pad_to_max_tokens": True})
        ),
    ]


if HAS_TENSORFLOW:
    case(In(("b", 5), "int64"))(lookups)
