// One version's scores and plots, and the curves of a sweep.

import { get, send, url } from "../service/http.js";
import { download } from "../ui/actions.js";
import { agreement, bars, confusion, curves } from "../ui/charts.js";
import { card, el, note, row, serviceWarnings } from "../ui/dom.js";
import { counted, moment, number, percent } from "../ui/format.js";
import { periodNames } from "../ui/periods.js";
import { facts, table } from "../ui/table.js";
import { inWords, labelOf, plain, versionName } from "../ui/words.js";
import { forecastsCard } from "./forecasts.js";
import { estimateWithValues } from "./place_values.js";
import { besideMonitors, informants, sensorsCard } from "./sensors.js";

const MOST_POINTS = 2000;

const schemeOf = (scores) => scores.attribute ?? scores.scheme;
const anyWithin = (scored) => scored.some((scores) => scores?.r2_within != null);
export const scoresNote = (scored) =>
  note(
    "idw is plain interpolation, on the same folds.",
    anyWithin(scored) &&
      " R² within periods speaks for a map. The other R² also gives credit for telling clean periods from polluted ones.",
  );
export const scoreColumns = (rows, scoresOf) => [
  ["Held out by", (each) => scoresOf(each) && schemeOf(scoresOf(each))],
  ["R²", (each) => scoresOf(each)?.r2, (r2) => number(r2, 3)],
  ...(anyWithin(rows.map(scoresOf))
    ? [["R² within periods", (each) => scoresOf(each)?.r2_within, (r2) => number(r2, 3)]]
    : []),
  ["RMSE", (each) => scoresOf(each)?.rmse, (rmse) => number(rmse, 2)],
  ...(rows.some((each) => scoresOf(each)?.monitors_alone)
    ? [["RMSE of monitors alone", (each) => scoresOf(each)?.monitors_alone?.rmse, (rmse) => number(rmse, 2)]]
    : []),
  ["idw RMSE", (each) => scoresOf(each)?.idw.rmse, (rmse) => number(rmse, 2)],
  ["In 90% interval", (each) => scoresOf(each)?.coverage, (share) => percent(share)],
];

async function heldOutPairs(path, validation) {
  const csv = await send(url(`${path}/held-out`, { validation, sample: MOST_POINTS }), { read: "text" });
  const [names, ...rows] = csv
    .replace(/"[^"]*"/g, "")
    .trim()
    .split("\n")
    .map((line) => line.split(","));
  const columns = ["observed", "predicted"].map((name) => names.indexOf(name));
  return rows.map((cells) => columns.map((n) => parseFloat(cells[n]))).filter((pair) => pair.every(Number.isFinite));
}

const LIMIT_COLUMNS = [
  ["Limit (µg/m³)", (each) => each.threshold, (limit) => number(limit, 1)],
  ["Estimates", (each) => each.by],
  ["Hits", (each) => each.hits, (count) => number(count, 0)],
  ["Misses", (each) => each.misses, (count) => number(count, 0)],
  ["False alarms", (each) => each.false_alarms, (count) => number(count, 0)],
  ["Hit rate", (each) => each.hit_rate, (share) => percent(share)],
  ["False alarm ratio", (each) => each.false_alarm_ratio, (share) => percent(share)],
  ["Critical success index", (each) => each.critical_success_index, (index) => number(index, 2)],
];

function aboveLimits(scores) {
  const rows = scores.above_limits.flatMap(({ idw, ...counts }) => [
    { ...counts, by: "This version" },
    ...(idw ? [{ ...counts, ...idw, by: "idw" }] : []),
  ]);
  return [
    el("h3", {}, "Above a limit"),
    table(LIMIT_COLUMNS, rows),
    note(
      `Held out by ${schemeOf(scores)}. In a hit, the reading and the estimate are both above the limit. `,
      "In a miss only the reading is, and in a false alarm only the estimate.",
    ),
  ];
}

function sourceOf({ target, stations, sensors }) {
  if (target) return `the layer ${target.variable.name}`;
  return counted(stations, !sensors ? "station" : sensors.has_monitors ? "monitor" : "low-cost sensor");
}

/** Asking for sensors leaves no station out. */
const isFiltered = ({ low_cost: _, ...conditions }) =>
  Object.values(conditions).some((each) => Object.keys(each ?? {}).length > 0);

export async function diagnostics({ model, version }) {
  const path = `/v1/models/${model}/versions/${version}`;
  const { validation, headline, by_distance: distances, importance, ...manifest } = await get(path);
  // The headline may come from the folds that calibrate. The hardest scheme then stands in.
  const shown =
    validation.find((each) => each.scheme === headline?.scheme && each.attribute === headline.attribute) ??
    validation.toSorted((a, b) => b.rmse - a.rmse)[0];
  const index = validation.indexOf(shown);
  const [pairs, reviewed] = index >= 0 ? await Promise.all([heldOutPairs(path, index), get(`${path}/scores`)]) : [];
  const charts = [
    pairs && agreement(`Held out by ${schemeOf(shown)}`, pairs),
    distances.length > 0 &&
      curves(
        "Error by distance",
        distances.map((band) => (band.to_km ? `<${band.to_km}` : `${band.from_km}+`)),
        [{ values: distances.map((band) => band.rmse) }],
        { xLabel: "To the nearest training station (km)", yLabel: "RMSE (µg/m³)" },
      ),
    importance.length > 0 &&
      bars(
        "Importance: RMSE rise if shuffled",
        importance.map((each) => [each.name.replace(/^\w+\((.*)\)$/, "$1"), each.rmse_increase]),
      ),
    shown?.confusion_matrix && confusion("Confusion matrix", shown.confusion_matrix),
  ];
  const details = card(
    `${versionName(manifest)}: ${labelOf(manifest.pollutant)} by ${manifest.kind}`,
    facts([
      ["Date", moment(manifest.created)],
      ["Periods", periodNames(manifest.periods)],
      ["Data", `${number(manifest.rows, 0)} values from ${sourceOf(manifest)}`],
      ["Informed by", manifest.sensors?.has_monitors ? informants(manifest) : null],
      ["Covariates", inWords(manifest.covariates) || "none"],
      ["Parameters", plain(inWords(manifest.params)) || "none"],
      ["Seed", String(manifest.seed)],
    ]),
    serviceWarnings(manifest.warnings),
    isFiltered(manifest.station_filter ?? {}) &&
      note(`A filter chose its ${number(manifest.stations, 0)} stations. The report gives the conditions.`),
    validation.length
      ? [
          table(
            scoreColumns(validation, (each) => each),
            validation,
          ),
          scoresNote(validation),
          besideMonitors(validation),
          aboveLimits(reviewed.validation[index]),
        ]
      : note("This version was not validated."),
    el("div", { class: "charts" }, charts),
    row(
      download("Report (HTML)", `${path}/report`, `${model}-${version}-report.html`),
      index >= 0 && download("Held-out predictions (CSV)", `${path}/held-out`, `${model}-${version}-held-out.csv`),
    ),
  );
  const values = manifest.attributes.length > 0 && estimateWithValues(manifest);
  return [details, values, await forecastsCard(manifest), sensorsCard(manifest)];
}

export function sweepCurves({ parameter, rows, headline }) {
  const scores = rows.map((each) => each.validation[headline]);
  return curves(
    `${rows[0].kind} by ${parameter}, held out by ${schemeOf(scores[0])}`,
    rows.map((each) => String(each.value)),
    [
      { name: "Held out", values: scores.map((each) => each.rmse) },
      { name: "Fitting", values: scores.map((each) => each.fitting.rmse) },
    ],
    { xLabel: labelOf(parameter), yLabel: "RMSE (µg/m³)" },
  );
}
