"""A picture as the phone prepares it."""

import io
from dataclasses import replace
from functools import lru_cache

from PIL import Image

from rushlight.media.attachment import Attachment, digest_of
from rushlight.media.forms import ImageForm
from rushlight.media.pictures import stored_colours


# Every turn goes over all of a chat's pictures.
@lru_cache(maxsize=16)
def letterboxed(item: Attachment, form: ImageForm) -> Attachment:
    """A picture of the tile's own size, so that nothing is left to resize."""
    picture = stored_colours(item)
    scale = min(form.width / picture.width, form.height / picture.height)
    width, height = (max(1, int(side * scale + 0.5)) for side in picture.size)
    # Unlike `resize`, this reads only the four nearest pixels, however far it shrinks.
    small = picture.transform(
        (width, height), Image.Transform.EXTENT, (0, 0, *picture.size), Image.Resampling.BILINEAR
    )
    tile, file = Image.new("RGB", (form.width, form.height)), io.BytesIO()
    tile.paste(small, ((form.width - width) // 2, (form.height - height) // 2))
    tile.save(file, "BMP")
    data = file.getvalue()
    return replace(item, source=data, digest=digest_of(data), width=form.width, height=form.height)
