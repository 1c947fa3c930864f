import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible

pytestmark = pytest.mark.slow


def test_the_api_docs_describe_an_endpoint_with_nothing_fetched_from_elsewhere(page, site):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto("/api/docs")
    page.get_by_text("/api/2.2/jobs/run-now").click()
    expect(page.get_by_text("idempotency_token").first).to_be_visible()
    assert all(url.startswith((site, "data:")) for url in fetched)
    assert_accessible(page)
