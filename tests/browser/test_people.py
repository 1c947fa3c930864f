import pytest
from django.contrib.auth.models import Group
from playwright.sync_api import expect

from tests.browser.accessibility import assert_accessible
from tests.support.flows import flow, reach, start, task
from tests.support.people import person, secret

pytestmark = pytest.mark.slow


def test_a_newcomer_is_invited_and_takes_over_from_a_leaver(page, open_page):
    secret("k", "correct-horse", olga := person("olga", creates=True))
    olga.groups.add(Group.objects.create(name="analysts"))
    flow(task("a", python="dbutils.secrets.get('s', 'k')"), name="Nightly load", owner=olga)

    def press(name, within=page):
        within.get_by_role("button", name=name, exact=True).press("Enter")

    dialog = page.get_by_role("dialog")
    page.goto("/people/")
    assert_accessible(page)
    press("Invite a person")
    expect(page.get_by_label("User name")).to_be_focused()
    page.keyboard.type("bob\n")
    newcomer = open_page(None)
    newcomer.goto(page.locator("#link").inner_text())
    for field in newcomer.get_by_label("New password").all():
        field.fill("a new passphrase")
    press("Save", newcomer)
    expect(newcomer.get_by_role("button", name="User menu")).to_be_visible()

    page.goto(f"/people/{olga.pk}/")
    press("Deactivate")
    expect(dialog).to_contain_text("Nightly load loses the secret s/k")
    assert_accessible(page)
    press("Hand over first")
    dialog.get_by_role("combobox").select_option(label="bob")
    press("Review")
    expect(dialog).to_contain_text("No published flow loses")
    press("Hand over", dialog)
    expect(page.get_by_text("Handed over 1 flow, 1 secret and 1 group to bob.")).to_be_visible()
    press("Deactivate")
    press("Deactivate", dialog)
    expect(page.get_by_text("Inactive", exact=True)).to_be_visible()
    assert_accessible(page)


def test_the_flows_that_e_mail_a_leaver_are_named_and_an_approval_says_that_they_left(page):
    leo, told = person("leo", email="leo@example.com"), {"on_failure": ["Leo@example.com"]}
    flow(task("a"), name="Whole", email_notifications=told)
    flow(task("a", email_notifications=told), name="Part")
    flow(task("a"), name="Other", email_notifications={"on_failure": ["cleo@example.com"]})
    asks = flow(task("ask", approval_task={"prompt": "Go?", "approvers": ["leo", "admin"]}))
    reach(run := start(asks), "ask", "WAITING")

    page.goto(f"/people/{leo.pk}/")
    expect(page.locator("section", has_text="Gets e-mail from").get_by_role("link")).to_have_text(
        ["Part", "Whole"]
    )
    for action in ("Hand over", "Deactivate"):
        page.keyboard.press("Escape")
        page.get_by_role("button", name=action, exact=True).click()
        expect(page.get_by_role("dialog")).to_contain_text("'Part' and 'Whole' still go to leo@example.com")
    page.get_by_role("dialog").get_by_role("button", name="Deactivate").click()
    expect(page.get_by_text("Deactivated leo.")).to_be_visible()
    page.goto(f"{run.get_absolute_url()}?task=ask")
    expect(page.locator("#panel")).to_contain_text("a decision by leo (inactive) or admin: Go?")
