from tests.models.shelf import (  # noqa: F401
    closed_port,
    hub,
    library,
    model_folder,
    program,
    real_trial,
)
