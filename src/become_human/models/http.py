"""HTTP clients for models. They share their certificates, since loading those stalls the loop for 0.1 s."""

import ssl
from functools import cache
from typing import Any

import httpx2


def http_client(*, trust_env: bool, **options: Any) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(verify=_certificates(trust_env), trust_env=trust_env, **options)


@cache
def _certificates(trust_env: bool) -> ssl.SSLContext:
    return httpx2.create_ssl_context(trust_env=trust_env)
