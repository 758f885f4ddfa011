"""Downloads speech models in advance, so that the first recording need not wait."""

from collections.abc import Callable, Iterable

from mcp_media_gateway import speech_model
from mcp_media_gateway.config.settings import Policy
from mcp_media_gateway.errors import UsageError


def download_models(policies: Iterable[Policy], say: Callable[[str], None]) -> None:
    """Download the models that these policies need. The hub's library draws a progress bar on stderr."""
    for model in sorted({policy.speech.model for policy in policies if policy.speech.transcribe}):
        if speech_model.is_installed() and not speech_model.folder(model):
            say(f"Downloading the speech model {model}, once.")
            try:
                speech_model.download(model)
            except UsageError as error:
                say(f"Warning: {error}. The gateway tries again when it needs the model.")
        speech_model.remember(model)
