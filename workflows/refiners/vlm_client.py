"""A server with the OpenAI chat API, and a cache of its replies."""

import base64
import io
import math
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import numpy as np

from extractors.errors import ExpectedError, Option, Remedy
from workflows.options import SearchOptions
from workflows.refiners.vlm_prompt import read_answer
from workflows.workspace.errors import InputError
from workflows.workspace.folder import WorkspaceFolder, fingerprint, read_json, write_json

FORMAT_VERSION = 2
# Not OPENAI_API_KEY, which would then go to whatever server is named.
KEY_VARIABLE = "PIPELINE_VLM_KEY"
_TIMEOUT_VARIABLE = "PIPELINE_VLM_TIMEOUT"
_MOST_QUOTED = 200
# Groq takes no more.
_MOST_FRAMES = 5
# The first that the server accepts is used. Without a temperature Ollama samples, and reasoning models refuse one.
_SAMPLING: tuple[dict[str, Any], ...] = (
    {"temperature": 0, "logprobs": True, "top_logprobs": 5},
    {"temperature": 0},
    {},
)
_FEWER_FRAMES = Remedy(
    "Lower {}, or give the server a longer context (OLLAMA_CONTEXT_LENGTH in Ollama).", Option("vlm_frames")
)
_CHECK_ADDRESS = Remedy("Check {}, which usually ends in /v1, and {}.", Option("vlm"), Option("vlm_model"))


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
    # Of each moment. Three fit Ollama's smallest context, also at Qwen-VL's 1,024 tokens a frame.
    frames: int = 3
    timeout_seconds: float = field(default_factory=_timeout_seconds)

    @classmethod
    def of(cls, options: SearchOptions) -> "VlmSettings | None":
        url, model, frames = options.vlm, options.vlm_model, options.vlm_frames
        if url and options.image:
            raise InputError("A large model is asked about a sentence.", Remedy("Leave out {}.", Option("vlm")))
        if url and model:
            return cls(url, model) if frames is None else cls(url, model, min(frames, _MOST_FRAMES))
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
        if self.frames < 1:
            raise InputError(f"A large model needs at least 1 frame, not {self.frames}.")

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
        self._settings, self._folder = settings, workspace.prepared / "vlm"
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Copy the key again.")
        self._client = openai.OpenAI(
            base_url=settings.url.rstrip("/").removesuffix("/chat/completions"),
            api_key=self._key or "none",  # The client insists on one, and local servers ignore it.
            timeout=settings.timeout_seconds,
            max_retries=1,
        )
        # The client also sends what OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID and the like hold for OpenAI itself.
        own = {"Authorization": f"Bearer {self._client.api_key}", "Content-Type": "application/json"}
        others = (name for name in self._client.default_headers if name.title() not in own)
        self._headers: dict[str, Any] = dict.fromkeys(others, openai.Omit()) | own
        self._sampling = _SAMPLING
        # By question and size of frame, the tokens of a prompt with one frame fewer.
        self._fewer_tokens: dict[object, int] = {}

    def ask(
        self, question: str, source: object, read_frames: Callable[[], Sequence[np.ndarray]]
    ) -> tuple[bool, float | None]:
        """Whether the model says yes, and how likely. `source` decides the frames, and keys the cached answers."""
        path = self._folder / f"{fingerprint(str(self._client.base_url), self._settings.model, question, source)}.json"
        if cached := read_json(path, FORMAT_VERSION):
            return cached["yes"], cached["probability"]
        reply, tokens, prompt_tokens = self._reply(question, frames := read_frames())
        # Ollama drops the first frames of a prompt that is too long, and says nothing. What a frame costs differs
        # from model to model, but if the first one was kept, the prompt is longer than without it.
        if prompt_tokens and (key := (question, frames[0].shape)) not in self._fewer_tokens:
            self._fewer_tokens[key] = self._reply(question, frames[1:])[2]
        if prompt_tokens and prompt_tokens <= self._fewer_tokens[key]:
            cause = f"did not see every frame: it counts {prompt_tokens:,} tokens, also with one frame fewer."
            raise VlmError(cause, _FEWER_FRAMES)
        if (answer := read_answer(reply, tokens)) is None:
            raise VlmError(f"said neither yes nor no: {quoted(reply)}.")
        with suppress(OSError):  # A read-only or full workspace only costs another request.
            write_json(path, FORMAT_VERSION, {"yes": answer[0], "probability": answer[1]})
        return answer

    def _reply(self, question: str, frames: Sequence[np.ndarray]) -> tuple[str, Sequence[Any], int]:
        """Its text, its tokens with their probabilities, and the prompt's count of tokens, as far as they are given."""
        import openai

        host, images = self._settings.host, [{"type": "image_url", "image_url": {"url": _url(f)}} for f in frames]
        try:
            completion = self._completion([*images, {"type": "text", "text": question}])
            choice, prompt_tokens = completion.choices[0], int(getattr(completion.usage, "prompt_tokens", 0) or 0)
            text, refusal = choice.message.content, choice.message.refusal
            tokens = choice.logprobs.content if choice.logprobs else None
        except openai.APITimeoutError as error:
            remedy = Remedy(f"Set {_TIMEOUT_VARIABLE} to wait longer.")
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
        if choice.finish_reason == "length":
            raise VlmError("ran out of tokens before its answer was finished.", _FEWER_FRAMES)
        return text if isinstance(text, str) else "", tokens or (), prompt_tokens

    def _completion(self, content: list[Any]) -> Any:
        import openai

        # No limit on tokens, which a reasoning model would use up.
        messages: Any = [{"role": "user", "content": content}]
        for sampling in self._sampling:
            try:
                completion = self._client.chat.completions.create(
                    model=self._settings.model, messages=messages, extra_headers=self._headers, **sampling
                )
                break
            except openai.APIStatusError as error:
                if not sampling or error.status_code not in (400, 403, 422):
                    raise
        if said := getattr(completion, "error", None):
            raise self._refused(200, said)
        self._sampling = self._sampling[self._sampling.index(sampling) :]
        return completion

    def _refused(self, status: int, body: object) -> VlmError:
        said = str((body.get("message") or body.get("detail") or body) if isinstance(body, dict) else body)
        said = quoted(said.replace(self._key, "***") if self._key else said)
        if status in (401, 403):
            return VlmError(f"did not accept the key: {said}.", Remedy(f"Put a valid one in {KEY_VARIABLE}."))
        if re.search(r"not support.*(image|vision)|image.*(not|only) support|mmproj|multimodal", said, re.IGNORECASE):
            return VlmError(f"takes no images: {said}.", Remedy("Give {} one that does.", Option("vlm_model")))
        if status == 429 and "too large" not in said:
            return VlmError(f"has reached its rate limit: {said}.")
        if status == 413 or re.search(r"image|context|too (large|long)|tokens", said, re.IGNORECASE):
            return VlmError(f"can't take these frames: {said}.", _FEWER_FRAMES)
        cause = "failed" if status == 200 else f"failed with status {status}"
        return VlmError(f"{cause}: {said}.", _CHECK_ADDRESS if status in (404, 405) else None)


def _url(frame: np.ndarray) -> str:
    from PIL import Image

    Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.getvalue()).decode()}"
