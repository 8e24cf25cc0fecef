"""Published recipes, with the parameters of their authors' code."""

from degradations.recipes.recipe import Recipe, Steps
from degradations.steps import (
    AtScale,
    Blur,
    ColorJitter,
    GaussianNoise,
    Halve,
    Jpeg,
    Maybe,
    OneOf,
    PerScale,
    PoissonNoise,
    Resize,
    SensorNoise,
    Sequence,
    Shuffle,
    Sinc,
)


def build_realesrgan() -> Recipe:
    """Wang et al., 2021: blur, resize, noise and JPEG, twice, with a final sinc filter."""
    return Recipe(_build_realesrgan_steps())


def build_bsrgan(camera: bool = False) -> Recipe:
    """Zhang et al., 2021: shuffled blurs, resizes, noise and JPEG. Its code omits the paper's camera."""
    return Recipe(_build_bsrgan_steps(extra_steps=(Maybe(0.25, (SensorNoise(),)),) if camera else ()))


def build_marconet() -> Recipe:
    """Li et al., 2023: milder forms of both, at a smaller inner scale, on a color-jittered target."""
    mild_realesrgan = _build_realesrgan_steps(
        max_kernel_size=17,
        second_blur_probability=0.3,
        final_sinc_probability=0.4,
        gaussian_noise_probability=0.3,
        max_noise_sigmas=(20, 15),
        first_gray_probability=0.3,
        min_quality=50,
    )
    mild_bsrgan = _build_bsrgan_steps(
        max_kernel_size=17,
        anisotropic_probability=0.3,
        decimation_kernel_size=15,
        min_noise_sigma=3,
        jpeg_probability=0.8,
        final_jpeg_probability=0.4,
        max_quality=85,
    )
    mix = OneOf((Sequence(mild_realesrgan), Sequence(mild_bsrgan), Sequence()), (0.55, 0.44, 0.01))
    to_lr = Resize(of="lr", methods=("linear", "cubic", "lanczos"))
    return Recipe((AtScale((1, 2, 2, 3, 3, 3), (mix,)), to_lr), target=(ColorJitter(),))


def build_ncap(severe: bool, jpeg: bool) -> Recipe:
    """Park and Ko, 2025: a fixed robustness test, which they apply to images that are already LR."""
    size, sigma, mean, deviation = (5, 6, 0.005, 0.015) if severe else (3, 5, 0.0025, 0.0075)
    steps: Steps = (
        Resize(of="lr", methods=("area",)),
        Blur(sigma, size=size),
        GaussianNoise(round(deviation * 255, 4), mean=round(mean * 255, 4)),
    )
    return Recipe((*steps, Jpeg(40)) if jpeg else steps)


def _build_realesrgan_steps(
    max_kernel_size: int = 21,
    second_blur_probability: float = 0.8,
    final_sinc_probability: float = 0.8,
    gaussian_noise_probability: float = 0.5,
    max_noise_sigmas: tuple[float, float] = (30, 25),
    first_gray_probability: float = 0.4,
    min_quality: int = 30,
) -> Steps:
    size = 7, max_kernel_size
    jpeg = Jpeg((min_quality, 95))

    def build_blur(sigma: tuple[float, float]) -> OneOf:
        # Kernels of 13 and over may have a lower cutoff; the weights count the odd sizes on each side.
        small = Sinc(size=(7, 11))
        large = Sinc((0.628, 3.142), size=(13, max_kernel_size))
        sinc = OneOf((small, large), (3, (max_kernel_size - 11) // 2))
        bells = (
            Blur(sigma, anisotropic=round(0.25 / 0.7, 4), size=size),
            Blur(sigma, anisotropic=0.2, shape="generalized", beta=(0.5, 4), size=size),
            Blur(sigma, anisotropic=0.2, shape="plateau", beta=(1, 2), size=size),
        )
        return OneOf((sinc, OneOf(bells, (0.7, 0.15, 0.15))), (0.1, 0.9))

    def build_noise(sigma: float, strength: float, gray_probability: float) -> OneOf:
        noise_steps = (
            GaussianNoise((1, sigma), gray_probability),
            PoissonNoise((0.05, strength), gray_probability),
        )
        return OneOf(noise_steps, (gaussian_noise_probability, 1 - gaussian_noise_probability))

    return (
        build_blur((0.2, 3)),
        OneOf((Resize((1, 1.5)), Resize((0.15, 1)), Sequence()), (0.2, 0.7, 0.1)),
        build_noise(max_noise_sigmas[0], 3, first_gray_probability),
        jpeg,
        Maybe(second_blur_probability, (build_blur((0.2, 1.5)),)),
        OneOf((Resize((1, 1.2), of="lr"), Resize((0.3, 1), of="lr"), Resize(of="lr")), (0.3, 0.4, 0.3)),
        build_noise(max_noise_sigmas[1], 2.5, 0.4),
        Shuffle((Sequence((Resize(of="lr"), Maybe(final_sinc_probability, (Sinc(size=size),)))), jpeg)),
    )


def _build_bsrgan_steps(
    max_kernel_size: int = 25,
    anisotropic_probability: float = 0.5,
    decimation_kernel_size: int = 25,
    min_noise_sigma: int = 2,
    jpeg_probability: float = 0.9,
    final_jpeg_probability: float = 1,
    max_quality: int = 95,
    extra_steps: Steps = (),
) -> Steps:
    size = 7, max_kernel_size
    compress = Jpeg((30, max_quality))
    isotropic_blur = Blur(PerScale(low=0, high=2, per_scale=0.2), size=size)
    anisotropic_blur = Blur(PerScale(low=0, high=4, per_scale=1), anisotropic=1, as_variance=True, size=size)
    blur = OneOf((isotropic_blur, anisotropic_blur), (1 - anisotropic_probability, anisotropic_probability))
    # The authors shift this kernel by (s - 1) / 2 with linear interpolation and keep every s-th pixel.
    # A centerd kernel and a linear resize do the same, and stay aligned where s does not divide the size.
    low_pass = Blur(PerScale(low=0.1, per_scale=0.6), size=decimation_kernel_size)
    decimate = Sequence((low_pass, Resize(of="lr", methods=("linear",))))
    shrink = OneOf((Resize(shrink=PerScale(low=1, per_scale=2)), decimate), (0.75, 0.25))
    uncorrelated_noise = GaussianNoise((min_noise_sigma, 25), grey=0.5, whole=True)
    noise = OneOf((uncorrelated_noise, GaussianNoise(25, correlated=True)), (0.8, 0.2))
    return (
        Maybe(0.25, (Halve(),)),
        Shuffle(
            (blur, blur, noise, Maybe(jpeg_probability, (compress,)), *extra_steps),
            ordered=(shrink, Resize(of="lr")),
        ),
        Maybe(final_jpeg_probability, (compress,)),
    )
