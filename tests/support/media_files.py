"""Pictures and clips made on the spot, as the bytes of their files."""

import io

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rushlight.media.attach import attach_bytes


def saved(image, file_format="PNG", **options):
    file = io.BytesIO()
    image.save(file, file_format, **options)
    return file.getvalue()


def blotches(seed=0, size=(300, 200)):
    """Smooth colour with no symmetry, so that any turn, flip or swap of planes shows."""
    coarse = np.random.RandomState(seed).randint(256, size=(4, 6, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def printed(word, background="white"):
    image = Image.new("RGBA", (800, 500), background)
    ImageDraw.Draw(image).text((400, 250), word, "black", ImageFont.load_default(150), "mm")
    return image


def sideways_jpeg(image):
    """As a phone that is held upright saves it."""
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.convert("RGB").transpose(Image.Transpose.ROTATE_90), "JPEG", exif=exif)


def melody(seconds=1.0, rate=16_000, pitch=220):
    """The same sound at any rate, since it is a formula of time."""
    time = np.arange(round(seconds * rate)) / rate
    tones = sum(np.sin(2 * np.pi * pitch * k * time * (1 + time / 50)) / k for k in (1, 3, 7))
    return (0.4 * tones * np.sin(np.pi * time / seconds) ** 2).astype(np.float32)


def encoded(channels, rate=16_000, container="wav", codec="pcm_f32le", **options):
    channels = np.atleast_2d(channels)
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[len(channels)]
    file = io.BytesIO()
    with av.open(file, "w", container, options=options) as output:
        stream = output.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(channels.T.reshape(1, -1).copy(), "flt", layout)
        frame.sample_rate, frame.pts = rate, 0
        output.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def picture(seed=0, size=(300, 200)):
    return attach_bytes(saved(blotches(seed, size)), f"picture-{seed}.png")


def clip(seconds=1.0, pitch=220):
    return attach_bytes(encoded(melody(seconds, pitch=pitch)), f"clip-{pitch}.wav")
