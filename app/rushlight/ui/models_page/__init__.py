"""The model manager."""

from rushlight.ui.models_page.page import ModelsPage

__all__ = ["ModelsPage"]
