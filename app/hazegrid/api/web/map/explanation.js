// What makes up the estimate at one place. It is worked out only when it is opened.

import { get, recently } from "../service/http.js";
import { load } from "../ui/actions.js";
import { el, folded, note } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { plain } from "../ui/words.js";
import { unitOf } from "./place.js";

const MOST_COVARIATES = 8;
const NAMES = {
  rest: "Other stations, and the position",
  raised_to_zero: "Raised to zero",
  sensors: "Sensors and proxies",
  peaks: "A peak nearby",
  forecasts: "A station's own forecast",
  unconfirmed: "An unconfirmed reading",
};

const shown = (value) => (typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: 3 }) : value);
const signed = (value) => (Math.abs(value) < 0.05 ? "" : value > 0 ? "+" : "−") + number(Math.abs(value));

function described({ kind, name, value, usual, unit, distance_km }) {
  if (kind === "station") {
    const read = value == null ? "silent" : number(value);
    return [`Station ${name}`, `${number(distance_km)} km: ${read}, expected ${number(usual)}`];
  }
  if (kind !== "covariate") return [NAMES[kind] ?? name];
  const here = value == null ? "no value" : [shown(value), unit !== "1" && unit].filter(Boolean).join(" ");
  return [name, `${here} here, usually ${shown(usual) ?? "none"}`];
}

function partsTable(answer) {
  if (!answer.parts.length) return note(`There is no estimate here. ${plain(answer.reason)}`);
  const [baseline, ...others] = answer.parts;
  const covariates = others.filter((part) => part.kind === "covariate");
  const small = covariates.length > MOST_COVARIATES + 1 ? covariates.splice(MOST_COVARIATES) : [];
  const merged = { name: `${small.length} other covariates`, adds: small.reduce((sum, part) => sum + part.adds, 0) };
  const parts = [...covariates, ...(small.length ? [merged] : []), ...others.filter((p) => p.kind !== "covariate")];
  const most = Math.max(...parts.map((part) => Math.abs(part.adds)), 0.1);
  const line = ([name, detail], bar, figure) =>
    el("tr", {}, el("th", { scope: "row" }, name, detail && el("small", {}, detail)), el("td", {}, bar), el("td", {}, figure));
  const bar = ({ adds }) =>
    el("span", { class: adds > 0 ? "raises" : "lowers", style: { width: `${(50 * Math.abs(adds)) / most}%` } });
  return [
    el(
      "table",
      { class: "parts" },
      line(["The mean at all stations"], null, number(baseline.adds)),
      parts.map((part) => line(described(part), bar(part), signed(part.adds))),
      line([`The estimate, in ${answer.unit}`], null, number(answer[answer.pollutant])),
    ),
    note("The parts describe the model, and are not sources of pollution."),
  ];
}

export function explanation() {
  const body = el("div");
  const node = folded("Why this estimate?", body);
  let query;
  const draw = () =>
    load(body, () => query && node.open && recently(get, "/v1/predictions/explain", query).then(partsTable), {
      waiting: "Working out the parts…",
      keep: body.shown === (body.shown = JSON.stringify([query, node.open])),
    });
  node.addEventListener("toggle", draw);
  node.hidden = true;
  return {
    node,
    show(place, choice) {
      const [lon, lat] = place ?? [];
      query = place && { ...choice.question, period: choice.period, issued: choice.issued, lon, lat, unit: unitOf(choice) };
      node.hidden = !place;
      draw();
    },
  };
}
