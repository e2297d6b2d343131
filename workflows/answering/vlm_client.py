"""A server with the OpenAI chat API, and a cache of its replies."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import urlsplit

from extractors.errors import ExpectedError, Option, Remedy
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, fingerprint, read_json, write_json

FORMAT_VERSION = 1
KEY_VARIABLE = "PIPELINE_VLM_KEY"
_MOST_REPLY_TOKENS = 2048

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class VlmSettings:
    # Up to and with the API's version, as in http://localhost:8000/v1.
    url: str
    model: str
    # The most that are sent for one query.
    frames: int = 64
    timeout_seconds: float = 120.0

    def __post_init__(self) -> None:
        try:
            parts = urlsplit(self.url)
            is_address = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
        except ValueError:
            is_address = False
        if not is_address or not self.url.isprintable():
            raise InputError(f"{self.url!r} is not a server's address, such as http://localhost:8000/v1.")
        if not self.model.strip():
            raise InputError("The large model has no name.", Remedy("Give it with {}.", Option("vlm_model")))
        if self.frames < 2:
            raise InputError(f"A large model needs at least 2 frames, not {self.frames}.")

    @property
    def host(self) -> str:
        """Without any password that the address holds."""
        return urlsplit(self.url).netloc.rpartition("@")[2]


class VlmError(ExpectedError):
    """No usable reply. The message follows the model's name."""


class VlmClient:
    def __init__(self, workspace: WorkspaceFolder, settings: VlmSettings) -> None:
        try:
            import openai
        except ImportError as error:
            raise InputError("A large model needs one more package: pip install 'moment-pipeline[vlm]'.") from error
        self._settings, self._folder = settings, workspace.prepared / "vlm"
        key = os.environ.get(KEY_VARIABLE, "").strip() or "none"
        self._client = openai.OpenAI(base_url=settings.url, api_key=key, timeout=settings.timeout_seconds)

    def ask(self, question: object, content: Callable[[], list[Any]], parse: Callable[[str], Parsed]) -> Parsed:
        """The parsed reply. `question` is all that decides `content`, which is made only if no reply is cached."""
        path = self._folder / f"{fingerprint(self._settings.url, self._settings.model, question)}.json"
        if cached := read_json(path, FORMAT_VERSION):
            return parse(cached["reply"])
        parsed = parse(reply := self._reply(content()))
        with suppress(OSError):
            write_json(path, FORMAT_VERSION, {"reply": reply})
        return parsed

    def _reply(self, content: list[Any]) -> str:
        import openai

        try:
            completion = self._client.chat.completions.create(
                model=self._settings.model, messages=[{"role": "user", "content": content}]
            )
        except openai.OpenAIError as error:
            raise VlmError(f"failed: {error}") from error
        return completion.choices[0].message.content or ""
