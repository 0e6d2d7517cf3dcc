"""A prompt as clients send it. Each option has more than one spelling."""

from typing import Literal

from msgspec import Struct, field

from session_browser.server.shapes import Json, present

_ToolMode = Literal["auto", "none", "required"]
_ContextMode = Literal["auto", "compact", "full"]


class Model(Struct):
    provider_id: str | None = None
    provider_upper: str | None = field(default=None, name="providerID")
    provider_camel: str | None = field(default=None, name="providerId")
    model_id: str | None = None
    model_upper: str | None = field(default=None, name="modelID")
    model_camel: str | None = field(default=None, name="modelId")

    def __post_init__(self) -> None:
        self.provider_id = self.provider_upper or self.provider_camel or self.provider_id
        self.model_id = self.model_upper or self.model_camel or self.model_id
        if self.model_id is None:
            raise ValueError("A model needs a `modelID`")


class _Text(Struct, tag="text"):
    text: str


class _File(Struct, tag="file"):
    mime: str
    url: str
    filename: str | None = None

    @property
    def text(self) -> str:
        """The URL is only ever quoted."""
        return f"[file mime={self.mime} name={self.filename or 'unknown'} url={self.url}]"


class Prompt(Struct):
    parts: list[_Text | _File]
    model: Model | None = None
    agent: str | None = None
    tool_mode: _ToolMode | None = None
    tool_mode_camel: _ToolMode | None = field(default=None, name="toolMode")
    tool_allowlist: list[str] | None = None
    tool_allowlist_camel: list[str] | None = field(default=None, name="toolAllowlist")
    context_mode: _ContextMode | None = None
    context_mode_camel: _ContextMode | None = field(default=None, name="contextMode")

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)

    @property
    def options(self) -> Json:
        """All that a runner learns of the request besides its text."""
        model, allowed = self.model, self.tool_allowlist_camel
        return present(
            model=model and present(providerID=model.provider_id, modelID=model.model_id),
            agent=self.agent,
            toolMode=self.tool_mode_camel or self.tool_mode,
            toolAllowlist=self.tool_allowlist if allowed is None else allowed,
            contextMode=self.context_mode_camel or self.context_mode,
        )
