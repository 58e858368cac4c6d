"""API keys: which one a provider needs, and keeping it from other hosts and out of messages."""

import functools
import os
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from agents.model.litellm_loader import load_litellm

if TYPE_CHECKING:
    import httpx

_OTHER_CREDENTIALS = {
    "azure": ("AZURE_OPENAI_API_KEY", "AZURE_AD_TOKEN", "AZURE_CLIENT_ID"),
    "gemini": ("GOOGLE_API_KEY",),
}
_SECRET_NAME = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_KEY_SHAPED = re.compile(r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S+|(?<=[?&]key=)[^&\s]+|(?<=://)[^/\s@]+(?=@)")
_SHORTEST_SECRET = 8
"""A shorter value, such as `none`, is a placeholder."""


class ForeignKeyError(Exception):
    """A request was about to carry another provider's key. The argument is the variable that holds the key."""


def missing_key_variables(provider: str, litellm_name: str) -> list[str]:
    """The variables of which one must be set, or [] if there is a key or the provider can do without one."""
    litellm, usual = load_litellm(), f"{provider.upper()}_API_KEY"
    if any(os.environ.get(name) for name in (usual, *_OTHER_CREDENTIALS.get(provider, ()))):
        return []
    # litellm also lists addresses that have defaults, and cloud credentials that may be in files.
    listed = [name for name in litellm.validate_environment(litellm_name)["missing_keys"] if name.endswith("_API_KEY")]
    is_empty = usual in os.environ  # This is how an unset secret arrives in CI.
    return listed or ([usual] if is_empty or provider == "zai" else [])


def foreign_keys(provider: str, given: Iterable[str | None]) -> dict[str, str]:
    """Other providers' keys in the environment, each with its variable, unless they were `given` for this one too."""
    family = provider.partition("_")[0]
    others = {f"{other.value.upper()}_API_KEY" for other in load_litellm().provider_list if family not in other.value}
    allowed = {*given, *(value for name, value in os.environ.items() if name not in others and family.upper() in name)}
    keys = {os.environ[name].strip(): name for name in others & os.environ.keys() if os.environ[name] not in allowed}
    return {key: name for key, name in keys.items() if len(key) >= _SHORTEST_SECRET}


def check_no_foreign_key(request: "httpx.Request", keys: Mapping[str, str]) -> None:
    """When a provider's own variable is unset, litellm falls back to another, most often to OPENAI_API_KEY."""
    for value in request.headers.values():
        if variable := keys.get(value.removeprefix("Bearer ")):
            raise ForeignKeyError(variable)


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


def secrets_in_address(address: str | None) -> list[str]:
    """The parts of an address that may be secret: the password, and each long piece of the path or the query."""
    parts = urlsplit(address or "")
    pieces = [piece for piece in re.split(r"[/&=]", f"{parts.path}/{parts.query}") if len(piece) >= _SHORTEST_SECRET]
    return [form for secret in (parts.password, *pieces) if secret for form in (secret, unquote(secret))]


def without_secrets(text: str, secrets: Iterable[str | None]) -> str:
    """`text` without `secrets`, the secrets in the environment, or anything that looks like a key."""
    ambient = [v for name, v in os.environ.items() if _SECRET_NAME.search(name) and len(v) >= _SHORTEST_SECRET]
    for secret in filter(None, [*secrets, *ambient]):
        text = text.replace(secret.strip() or secret, "[key]")
    return _KEY_SHAPED.sub("[key]", text)
