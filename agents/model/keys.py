"""API keys: which one a provider needs, and keeping it from other hosts and out of messages."""

import functools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from agents.model.litellm_loader import load_litellm
from agents.model.options import ModelProfile

if TYPE_CHECKING:
    import httpx

_OTHER_CREDENTIALS = {
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_CLIENT_ID"),
    "gemini": ("GOOGLE_API_KEY",),
}
_SHARED_PROTOCOLS = ("openai", "anthropic")
"""Other servers speak these providers' protocols too, so a model's prefix does not say who runs the server."""
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_KEY_SHAPED = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S+|(?<=[?&]key=)[^&\s]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8
"""A shorter value, such as `none`, is a placeholder."""


class MisdirectedRequest(Exception):
    """A request was about to carry a key to a host that it does not belong to. The argument is the remedy."""


@dataclass(frozen=True)
class KeyGuard:
    """Guards against litellm using another provider's key or address, often OpenAI's, when the right one is unset."""

    foreign_keys: Mapping[str, str] = field(repr=False)
    """Other providers' keys in the environment, each with its variable."""
    may_call_openai: bool

    @classmethod
    def of(cls, provider: str, profile: ModelProfile) -> "KeyGuard":
        family = provider.partition("_")[0]
        others = {f"{each.value.upper()}_API_KEY" for each in load_litellm().provider_list if family not in each.value}
        allowed = {profile.api_key, *(profile.extra_headers or {}).values()}
        allowed |= {key.strip() for name, key in os.environ.items() if name not in others and family.upper() in name}
        keys = {os.environ[name].strip(): name for name in others & os.environ.keys()}
        foreign = {key: name for key, name in keys.items() if key not in allowed and len(key) >= _SHORTEST_SECRET}
        return cls(foreign, may_call_openai=bool(profile.api_base) or provider in ("openai", "text-completion-openai"))

    def check(self, request: "httpx.Request") -> None:
        if request.url.host == "api.openai.com" and not self.may_call_openai:
            raise MisdirectedRequest("It has no address. Give its server as --api-base.")
        for value in request.headers.values():
            if variable := self.foreign_keys.get(value.removeprefix("Bearer ")):
                remedy = f"Set the provider's own key variable, or SRMA_API_KEY: {variable} is another provider's."
                raise MisdirectedRequest(f"It has no key. {remedy}")


def is_third_party(provider: str, address: str | None) -> bool:
    """Whether the server at `address` only speaks the provider's protocol, so that the provider's key is not for it.

    The key is for the provider's own hosts, and for an address that the environment pairs it with.
    """
    if not address or provider not in _SHARED_PROTOCOLS:
        return False
    parts, variables = urlsplit(address), (f"{provider.upper()}_{kind}" for kind in ("BASE_URL", "API_BASE"))
    paired = {urlsplit(os.environ.get(name, "")).netloc for name in variables}
    return not (parts.hostname or "").endswith(f".{provider}.com") and parts.netloc not in paired


def missing_key_variables(provider: str, litellm_name: str) -> list[str]:
    """The variables of which one must be set, or [] if there is a key or the provider can do without one."""
    litellm, usual = load_litellm(), f"{provider.upper()}_API_KEY"
    if any(os.environ.get(name) for name in (usual, *_OTHER_CREDENTIALS.get(provider, ()))):
        return []
    # litellm also lists addresses that have defaults, and cloud credentials that may be in files.
    listed = [name for name in litellm.validate_environment(litellm_name)["missing_keys"] if name.endswith("_API_KEY")]
    is_empty = usual in os.environ  # This is how an unset secret arrives in CI.
    return listed or ([usual] if is_empty or provider == "zai" else [])


def sign_for_aws(request: "httpx.Request") -> "httpx.Request":
    """Sign a changed request again, if litellm had signed it: an AWS signature covers the path and the body."""
    scope = re.match(
        r"AWS4-HMAC-SHA256 Credential=[^/]+/\d+/([^/]+)/([^/]+)/", request.headers.get("authorization", "")
    )
    if scope:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        region, service = scope.groups()
        signed = AWSRequest("POST", str(request.url), {"content-type": "application/json"}, request.content)
        SigV4Auth(_aws().get_credentials(aws_region_name=region), service, region).add_auth(signed)
        request.headers.update(dict(signed.headers))
    return request


@functools.cache
def _aws() -> Any:
    from litellm.llms.bedrock.base_aws_llm import BaseAWSLLM

    return BaseAWSLLM()


def secrets_of(profile: ModelProfile) -> list[str]:
    """The key, and each long piece of the address, the headers and the body's fields that may be a secret."""
    address = urlsplit(profile.api_base or "")
    pieces = [address.username or "", *re.split(r"[/&=]", f"{address.path}/{address.query}")]
    pieces += [word for value in (profile.extra_headers or {}).values() for word in re.split(r"[\s;=]", value)]
    pieces += _secret_fields(profile.extra_body or {})
    secrets = [profile.api_key, address.password, *(piece for piece in pieces if len(piece) >= _SHORTEST_SECRET)]
    return [form for secret in secrets if secret for form in (secret, unquote(secret))]


def _secret_fields(fields: Mapping[str, Any]) -> Iterator[str]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _secret_fields(value)
        elif isinstance(value, str) and _SECRET_NAME.search(name):
            yield value


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """`text` without `secrets`, the secrets in the environment, or anything that looks like a key."""
    ambient = [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and len(v) >= _SHORTEST_SECRET]
    for secret in sorted([*secrets, *ambient], key=len, reverse=True):  # A short one may be a part of a long one.
        text = text.replace(secret.strip() or secret, "[key]")
    return _KEY_SHAPED.sub("[key]", text)
