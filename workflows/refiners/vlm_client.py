"""A server with the OpenAI chat API, and a cache of its replies."""

import math
import os
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar
from urllib.parse import urlsplit

from extractors.errors import ExpectedError, Option, Remedy
from workflows.options import SearchOptions
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, fingerprint, read_json, write_json

FORMAT_VERSION = 1
# Not OPENAI_API_KEY, which would then go to whatever server is named.
KEY_VARIABLE = "PIPELINE_VLM_KEY"
_TIMEOUT_VARIABLE = "PIPELINE_VLM_TIMEOUT"
_MOST_QUOTED = 200
_FEWER_FRAMES = Remedy("Fewer frames may help ({}).", Option("vlm_frames"))
_CHECK_ADDRESS = Remedy("Check {}, which usually ends in /v1, and {}.", Option("vlm"), Option("vlm_model"))

Parsed = TypeVar("Parsed")


def _timeout_seconds() -> float:
    with suppress(ValueError):
        if 0 < (seconds := float(os.environ.get(_TIMEOUT_VARIABLE) or 120)) < math.inf:
            return seconds
    raise InputError(f"{_TIMEOUT_VARIABLE} must be a number of seconds above 0.")


@dataclass(frozen=True)
class VlmSettings:
    # Up to and with the API's version, as in http://localhost:8000/v1.
    url: str
    model: str
    # The most that are sent for one query.
    frames: int = 64
    timeout_seconds: float = field(default_factory=_timeout_seconds)

    @classmethod
    def of(cls, options: SearchOptions) -> "VlmSettings | None":
        url, model, frames = options.vlm, options.vlm_model, options.vlm_frames
        if url and options.image:
            raise InputError("A large model is asked about a sentence.", Remedy("Leave out {}.", Option("vlm")))
        if url and model:
            return cls(url, model) if frames is None else cls(url, model, frames)
        if url or model or frames is not None:
            remedy = Remedy("Give both {} and {}.", Option("vlm", "URL"), Option("vlm_model", "NAME"))
            raise InputError("A large model needs its server's address and its name.", remedy)
        return None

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


def quoted(text: str) -> str:
    """The start of what a server said, on one line and without control characters."""
    return repr(text[:_MOST_QUOTED] + ("..." if len(text) > _MOST_QUOTED else ""))


class VlmClient:
    def __init__(self, workspace: WorkspaceFolder, settings: VlmSettings) -> None:
        try:
            import openai
        except ImportError as error:
            raise InputError(
                'A large model needs the vlm extra: pip install ".[vlm]" in the project\'s folder.'
            ) from error
        self.model, self._settings, self._folder = settings.model, settings, workspace.prepared / "vlm"
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Copy the key again.")
        self._client = openai.OpenAI(
            base_url=settings.url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # The client insists on one, and local servers ignore it.
            timeout=settings.timeout_seconds,
            max_retries=1,
        )

    def ask(self, question: object, content: Callable[[], list[Any]], parse: Callable[[str], Parsed]) -> Parsed:
        """The parsed reply. `question` is all that decides `content`, which is made only if no reply is cached."""
        path = self._folder / f"{fingerprint(str(self._client.base_url), self._settings.model, question)}.json"
        if isinstance(cached := (read_json(path, FORMAT_VERSION) or {}).get("reply"), str):
            return parse(cached)
        parsed = parse(reply := self._reply(content()))
        with suppress(OSError):  # A read-only or full workspace only costs another request.
            write_json(path, FORMAT_VERSION, {"reply": reply})
        return parsed

    def _reply(self, content: list[Any]) -> str:
        import openai

        host = self._settings.host
        try:
            # No temperature and no limit on tokens: reasoning models refuse the first, and use up the second.
            completion = self._client.chat.completions.create(
                model=self._settings.model, messages=[{"role": "user", "content": content}]
            )
            choice = completion.choices[0]
            text, refusal = choice.message.content, choice.message.refusal
        except openai.APITimeoutError as error:
            remedy = Remedy(f"Send fewer frames ({{}}), or wait longer ({_TIMEOUT_VARIABLE}).", Option("vlm_frames"))
            raise VlmError(f"gave no reply within {self._settings.timeout_seconds:g} s.", remedy) from error
        except openai.APIConnectionError as error:
            raise VlmError(f"can't be reached at {host}.", Remedy("Check {}.", Option("vlm"))) from error
        except openai.APIStatusError as error:
            raise self._refused(error.status_code, error.body) from error
        # The client doesn't check that what comes back with status 200 is a chat completion.
        except (openai.OpenAIError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise VlmError(f"got no chat reply from {host}.", _CHECK_ADDRESS) from error
        if refusal or choice.finish_reason == "content_filter":
            raise VlmError(f"refused to answer: {quoted(str(refusal or 'content filter'))}.")
        return text if isinstance(text, str) else ""

    def _refused(self, status: int, body: object) -> VlmError:
        said = str((body.get("message") or body.get("detail") or body) if isinstance(body, dict) else body)
        said = quoted(said.replace(self._key, "***") if self._key else said)
        if status == 429:
            return VlmError(f"has reached its rate limit: {said}.")
        if status in (401, 403):
            return VlmError(f"did not accept the key: {said}.", Remedy(f"Put a valid one in {KEY_VARIABLE}."))
        if status == 413 or re.search(r"image|context|too (large|long)|tokens", said, re.IGNORECASE):
            return VlmError(f"can't take these frames: {said}.", _FEWER_FRAMES)
        return VlmError(f"failed with status {status}: {said}.", _CHECK_ADDRESS if status in (404, 405) else None)
