"""The app in this process, and short ways to read its answers."""

import asyncio

import httpx
import numpy as np

from separatrix_service.http.app import create_app
from separatrix_service.settings import Settings


def in_process(store, **settings):
    """A function that sends one request to a fresh app object."""
    transport = httpx.ASGITransport(create_app(Settings(store=store, **settings)))

    async def send(method, url, **request):
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as client:
            return await client.request(method, url, **request)

    return lambda method, url, **request: asyncio.run(send(method, url, **request))


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refused(response, status):
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    return response.json()


def matrix(columns):
    return np.array(list(columns.values()), float).T


def as_csv(content):
    return {"content": content, "headers": {"content-type": "text/csv"}}
