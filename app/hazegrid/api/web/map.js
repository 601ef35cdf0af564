import { all, follow, get, session, versions, write } from "./api.js";
import { button, card, el, field, fill, form, link, load, note, row, select, submit, warning } from "./dom.js";
import { describePlace } from "./place.js";
import { Scene } from "./scene.js";

const VIEWS = [["estimate", "Estimate"], ["width", "Interval width"], ["probability", "Probability of exceedance"]];

// A standard has limits for years and days alone.
export const hasStandard = (period) => ["year", "day"].includes(lengthOf(period));

function lengthOf(period) {
  return [[/^\d{4}$/, "year"], [/^\d{4}-\d\d$/, "month"], [/^\d{4}-\d\d-\d\d$/, "day"]].find(([shape]) => shape.test(period))?.[1] ?? "season";
}

function legendOf({ label, min, max, colours }, view, made) {
  const ramp = el("div", { class: "ramp" });
  ramp.style.background = `linear-gradient(to right, ${colours})`;
  const ticks = [min, (min + max) / 2, view === "probability" ? max : `${max}+`];
  return [
    el("strong", {}, label), ramp, el("div", { class: "ticks" }, ticks.map((tick) => el("span", {}, tick))),
    el("div", {}, view === "estimate" ? "● Stations, in the same scale" : "○ Stations"),
    made.bands.includes("applicable") && el("div", {}, "▨ Outside the area of applicability"),
  ];
}

function extentOf(stations) {
  const [lon, lat] = [0, 1].map((axis) => stations.map((each) => each.geometry.coordinates[axis]).sort((a, b) => a - b));
  return [lon[0] - 0.2, lat[0] - 0.2, lon.at(-1) + 0.2, lat.at(-1) + 0.2];
}

export async function mapTab() {
  const [known, maps, grids, standards, sets] = await Promise.all([versions(), ...["maps", "grids", "standards", "regions"].map((name) => all(`/v1/${name}`))]);
  if (!known.length) {
    return card("There is no model yet", el("p", {}, link("data", "Upload stations and readings"), ", and then ", link("models", "train a model"), "."));
  }
  maps.sort((a, b) => b.created.localeCompare(a.created));
  const first = maps.find((each) => each.id === session.map) ?? maps[0];
  const model = select(known.map((each) => [each.reference, each.reference + (each.version === each.production ? " (production)" : "")]), first && `${first.model}@${first.version}`);
  const [period, grid, view] = [select([]), select(grids.map((each) => each.name), first?.grid), select(VIEWS)];
  const standard = select(standards.map((each) => [each.id, each.name]), "who-2021-it1");
  const threshold = el("input", { type: "number", min: 0, step: "any", value: 35 });
  const limitFields = [field("Standard", standard), field("Limit (µg/m³)", threshold)];
  const [lon, lat] = [180, 90].map((most) => el("input", { type: "number", step: "any", min: -most, max: most, required: true }));
  const [status, legend, details] = [el("div"), el("div", { class: "legend" }), el("div", { "aria-live": "polite" })];
  const scene = new Scene(pick, (error) => fill(status, warning(error.message)));
  let [periods, framed, outlined] = [[], null, null];

  const limit = () => (view.value !== "probability" ? {} : hasStandard(period.value) ? { standard: standard.value } : { threshold: threshold.value });

  function pick(place) {
    [lon.value, lat.value] = scene.place = place.map((degrees) => Number(degrees.toFixed(4)));
    scene.view.redraw();
    load(details, () => describePlace({ model: model.value, period: period.value, lon: lon.value, lat: lat.value }, periods, limit()));
  }

  function frame(name, bounds) {
    if (framed !== name) scene.view.fit(bounds);
    framed = name;
  }

  const make = () => load(status, async () => {
    const job = await write("POST", "/v1/maps", { model: model.value, period: period.value, grid: grid.value });
    const progress = el("div");
    fill(status, progress);
    maps.unshift(await get(`/v1/maps/${(await follow(job, progress)).id}`));
    show();
  });

  const show = () => load(status, async (current) => {
    limitFields[0].hidden = view.value !== "probability" || !hasStandard(period.value);
    limitFields[1].hidden = view.value !== "probability" || hasStandard(period.value);
    Object.assign(scene, { layer: null, stations: [] }).view.redraw();
    fill(legend);
    if (scene.place) pick(scene.place);
    const matching = maps.filter((each) => `${each.model}@${each.version}` === model.value && each.period === period.value && each.grid === grid.value);
    const made = matching.find((each) => !each.stale) ?? matching[0];
    const set = grids.find((each) => each.name === grid.value)?.mask ?? sets[0]?.set;
    const [stations, layer, regions] = await Promise.all([
      all("/v1/stations", { period: period.value }),
      made && get(`/v1/maps/${made.id}/tilejson.json`, { view: view.value, ...limit() }),
      set && set !== outlined && get(`/v1/regions/${set}`),
    ]);
    if (!current()) return [];
    if (regions) [scene.regions, outlined] = [regions.features, set];
    Object.assign(scene, { layer, stations, scale: view.value === "estimate" && layer?.scale }).view.redraw();
    if (!made) {
      if (!framed && stations.length) frame("stations", extentOf(stations));
      return grids.length
        ? row(note("This version has no map for this period and grid yet."), button("Make the map", make))
        : note("A map needs a grid: ", link("data", "define one"), ". A click gives an estimate without it.");
    }
    session.map = made.id;
    frame(made.grid, layer.bounds);
    fill(legend, legendOf(layer.scale, view.value, made));
    return [
      made.stale && row(warning("This map is stale: its inputs have changed since it was made."), button("Make it again", make)),
      made.provisional && warning("Provisional: the period's readings are not complete."),
      !made.period_trained && note("The version was not trained on this period."),
    ];
  });

  const listPeriods = (wanted) => load(status, async (current) => {
    const trained = known.find((each) => each.reference === model.value).periods;
    const available = await all("/v1/availability", { length: lengthOf(trained[0]) });
    if (!current()) return;
    const mapped = maps.filter((each) => `${each.model}@${each.version}` === model.value).map((each) => each.period);
    periods = [...new Set([...available.filter((each) => each.stations).map((each) => each.period).reverse(), ...trained, ...mapped])];
    if (lengthOf(trained[0]) !== "season") periods.sort();
    fill(period, [...select(periods).options]);
    period.value = periods.includes(wanted) ? wanted : trained.at(-1);
    show();
  });

  model.addEventListener("change", () => listPeriods(period.value));
  for (const control of [period, grid, view, standard, threshold]) control.addEventListener("change", show);
  listPeriods(first?.period);
  fill(details, note("Click the map, or type a place, for its estimate and interval."));
  const zoom = [["+", "Zoom in", 2], ["−", "Zoom out", 0.5]].map(([sign, name, factor]) =>
    el("button", { "aria-label": name, onclick: () => scene.view.zoom(factor) }, sign));
  return [
    card("", row(field("Model", model), field("Period", period), grids.length > 1 && field("Grid", grid), field("Show", view), limitFields), status),
    el("div", { class: "split" },
      el("section", { class: "stage" }, scene.view.canvas, el("div", { class: "zoom" }, zoom), legend),
      el("aside", {}, card("", form(() => pick([lon.valueAsNumber, lat.valueAsNumber]), row(field("Longitude", lon), field("Latitude", lat), submit("Go"))), details))),
  ];
}
