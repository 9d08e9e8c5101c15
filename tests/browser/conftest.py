import re

import pytest
from django.conf import settings


@pytest.fixture
def visit(live_server, signed_in, new_context):
    """Opens a page as a role. The test fails on a console error or a request to another host."""
    troubles = []

    def note_foreign(request):
        if not request.url.startswith((live_server.url, "data:")):
            troubles.append(request.url)

    def note_error(message):
        # A test that cuts the network expects the failures that follow.
        if message.type == "error" and not re.search(
            "DISCONNECTED|htmx:(send|after)", message.text
        ):
            troubles.append(message.text)

    pages = []

    def open_page(path, role="lead", width=1280):
        context = new_context(base_url=live_server.url, viewport={"width": width, "height": 800})
        name = settings.SESSION_COOKIE_NAME
        session = signed_in(role).cookies[name].value
        context.add_cookies([{"name": name, "value": session, "url": live_server.url}])
        page = context.new_page()
        page.on("pageerror", troubles.append)
        page.on("console", note_error)
        page.on("request", note_foreign)
        page.goto(path)
        pages.append(page)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not troubles
