"""A team's first day behind nginx with TLS: single sign-on, an invitation, a token, and the way back in."""

import ssl
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.installations import Installation
from tests.support.nginx import Nginx

pytestmark = pytest.mark.slow


def test_a_team_signs_in_through_its_provider_behind_nginx(browser, provider, tmp_path):
    nginx = Nginx()
    chosen = provider.register(nginx.url) | {"oidc_admin_groups": "ops, platform", "passwords": "false"}
    provider.put("first", email="ada@example.com", email_verified=True, groups=["platform"])
    provider.put("second", email="ada@example.com")
    with (
        Installation(tmp_path, public_url=nginx.url, **chosen) as installation,
        nginx.serve(installation.up().url),
        browser.new_context(base_url=nginx.url, ignore_https_errors=True, reduced_motion="reduce") as context,
    ):
        page, errors = context.new_page(), []
        page.on("pageerror", errors.append)

        def press(name):
            page.get_by_role("button", name=name, exact=True).click()

        def sign_out_as(name):
            press("User menu")
            expect(page.locator(".dropdown-menu.show strong")).to_have_text(name)
            press("Sign out")
            expect(page.get_by_role("heading", name="Sign in to Headrace")).to_be_visible()

        page.goto("/people/")
        expect(page.get_by_label("Password")).to_have_count(0)
        assert_accessible(page)
        provider.authorize(page, "first")
        expect(page.get_by_role("row", name="ada@example.com")).to_contain_text("Admin")
        ours = [cookie for cookie in context.cookies() if "headrace" in cookie["name"]]
        assert {cookie["secure"] for cookie in ours} == {True}
        press("Invite a person")
        page.get_by_label("User name").fill("bob")
        press("Make the link")
        invitation = page.locator("#link").inner_text()

        page.goto("/tokens/")
        press("Make a token")
        page.get_by_label("What it is for").fill("Deploys")
        press("Make it")
        headers = {"Authorization": f"Bearer {page.locator('#token').inner_text()}"}
        trusting = ssl.create_default_context(cafile=Path(nginx.folder, "tls.crt"))
        me = httpx.get(
            f"{nginx.url}/api/2.0/preview/scim/v2/Me", headers=headers, verify=trusting, trust_env=False
        )
        assert me.json()["userName"] == "ada@example.com"
        press("Done")
        sign_out_as("ada@example.com")

        provider.authorize(page, "second")
        expect(page.get_by_role("alert")).to_contain_text("has no account in Headrace")
        assert_accessible(page)
        page.goto(invitation)
        assert_accessible(page)
        provider.authorize(page, "second")
        sign_out_as("bob")

        page.goto(installation.command("login-link", "--user", "ada@example.com").stdout.strip())
        sign_out_as("ada@example.com")
        assert errors == []
