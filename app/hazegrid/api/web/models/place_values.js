// The estimate at a place that brings its own values of a version's attributes.

import { readout } from "../map/place.js";
import { get } from "../service/http.js";
import { form } from "../ui/actions.js";
import { card, el, field, fill, note, row, select, submit } from "../ui/dom.js";

const degrees = (most) => el("input", { type: "number", step: "any", min: -most, max: most, required: true });

export function estimateWithValues({ model, version, periods, attributes }) {
  const [lon, lat, answer] = [degrees(180), degrees(90), el("div", { role: "status" })];
  const period = el("input", { required: true, value: periods.at(-1) });
  const inputs = attributes.map(({ name, kind, categories }) => [
    name,
    kind === "categorical" ? select(["", ...Object.keys(categories)]) : el("input", { type: "number", step: "any" }),
  ]);

  async function estimate() {
    fill(answer);
    const covariates = JSON.stringify(Object.fromEntries(inputs.map(([name, { value }]) => [name, value || null])));
    const place = { lon: lon.value, lat: lat.value, period: period.value };
    const point = await get("/v1/predictions/point", { model: `${model}@${version}`, ...place, covariates });
    const absent = point.absent_covariates;
    fill(
      answer,
      readout({ point, judged: point }),
      absent.length > 0 && note(`There is no value of ${absent.join(", ")}, so the estimate does without.`),
    );
  }

  return card(
    "Estimate at a place",
    note("Give the place's own values. An empty field takes its layer's value, if there is a layer."),
    form(
      estimate,
      row(field("Longitude", lon), field("Latitude", lat), field("Period", period)),
      row(inputs.map(([name, input]) => field(name, input))),
      row(submit("Estimate")),
    ),
    answer,
  );
}
