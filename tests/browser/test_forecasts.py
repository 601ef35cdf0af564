import pytest
from playwright.sync_api import expect

from hazegrid.workflows.maps import live_skill
from tests.browser.steps import button, field, go, press, says, shows
from tests.integration.forecasts.networks import CENTRE, Feed

AT_PLACE = "map?place={},{}".format(*CENTRE)


@pytest.mark.parametrize("length", ["day", "hour"])
def test_a_visitor_sees_the_present_and_may_step_into_the_forecast(visit, loaded, name, length):
    def named(number):
        return feed[number].replace("T", " ").replace("Z", ":00 UTC")

    feed = Feed(loaded, name, length, ago=1, kind="idw")
    feed.maps(f"{feed[-11]}..{feed[0]}")  # the index of an hour rests on those before it
    feed.maps("latest+1..latest+3")
    feed.arrive(1, stations=2)  # the first few readings do not make it the present
    with loaded.open_to_public():
        page = visit(AT_PLACE, key=None)
        pane = shows(page, f"PM2.5, {named(0)}")
        says(page, f"The shaded part is a forecast, from what was known at the end of {named(0)}")
        expect(pane.locator(".issue")).to_be_hidden()
        expect(pane.locator(".readout")).not_to_contain_text("forecast")
        expect(page.locator("aside figure circle")).to_have_count(33)
        for _ in range(2):
            press(page, "Next")
        shows(page, f"PM2.5 forecast, {named(2)}")
        says(page, f"Forecast, issued {named(0)}, lead 2 {length}s", ".issue")
        point = feed.ask("point", "latest+2")
        says(page, f"{point['pm25']:.1f} µg/m³ forecast", ".readout")
        says(page, f"{point['lower']:.1f} to {point['upper']:.1f}", ".readout")
        page.get_by_text("Why this estimate?").click()
        says(page, f"The estimate, in µg/m³{point['pm25']:.1f}", ".parts")
        expect(page.locator("main .error, .message p")).to_have_count(0)
        press(page, "Mean and series of west")
        says(page, f"Forecast mean by area in {named(2)}", "aside")
        go(page, "Exceedance")
        says(page, "Forecast of PM2.5 above")

        feed.arrive(1)
        page = visit(f"{AT_PLACE}&period={feed[1]}", key=None)
        says(page, f"There is no map of {named(1)}")
        says(page, f"{feed.ask('point', feed[1])['pm25']:.1f} µg/m³", ".readout")
        expect(page.locator(".issue")).to_be_hidden()
        press(page, "Next")
        says(page, "This forecast is old", "aside")
        says(page, f"{point['pm25']:.1f} µg/m³ forecast", ".readout")


def test_an_admin_trains_issues_and_sees_the_skill(visit, loaded, name):
    feed = Feed(loaded, name, kind="idw", horizon=None)
    page = visit("models")
    field(page, "Kind").select_option("idw")
    field(page, "Horizon").fill("2")
    press(page, "Train")
    says(page, "Forecasts, up to 2 days ahead")
    for each in loaded.get(f"/v1/models/{name}/versions/2")["forecasts"]["by_lead"]:
        for skill in (each["at_stations"], each["held_out"]):
            says(page, f"{skill['rmse']:.2f}{skill['persistence']['rmse']:.2f}")
    says(page, "No forecast map of the last 30 days has been scored")

    page = visit(f"map?model={name}@2")
    shows(page, f"PM2.5, {feed[0]}")
    press(page, "Next")
    says(page, f"There is no forecast map of {feed[1]}")
    press(page, "Issue the forecast maps")
    expect(button(page, "Issue the forecast maps")).to_have_count(0)
    says(page, "The map is a forecast", "aside")
    shows(visit(f"map?model={name}@2"), f"PM2.5, {feed[0]}")  # though only forecasts have maps

    feed.arrive(1)
    live_skill.score(loaded.storage)
    (live,) = loaded.get(f"/v1/models/{name}/skill")["items"]
    page = visit("models")
    says(page, f"1 day{live['n']}{live['rmse']:.2f}{live['persistence']['rmse']:.2f}")
    expect(field(page, "Horizon")).to_have_value("2")
