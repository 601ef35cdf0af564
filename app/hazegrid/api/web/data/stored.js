// What is stored: readings by period, covariates, regions and grids.

import { all, get, recently, url, write } from "../service/http.js";
import { session } from "../service/session.js";
import { deletion } from "../ui/actions.js";
import { folded, note } from "../ui/dom.js";
import { counted, moment, number } from "../ui/format.js";
import { periodName } from "../ui/periods.js";
import { table } from "../ui/table.js";

const MOST_PERIODS = 400;

/** For an admin, a column of buttons. `about` gives a row's name, what to ask, and its path. */
const deleting = (about, onChange) =>
  session.can("admin")
    ? [
        [
          "",
          () => null,
          (_, each) => {
            const [name, question, path] = about(each);
            return deletion(name, question, () => write("DELETE", path).then(onChange));
          },
        ],
      ]
    : [];

/** A year that is only partly read has no station's mean yet, and is better shown by its days. */
export async function usualLength(pollutant) {
  const { items } = await recently(get, "/v1/availability", { pollutant, length: "year", limit: MOST_PERIODS });
  return items.find((each) => each.stations || each.days)?.stations === 0 ? "day" : "year";
}

export async function availability(pollutant, length) {
  const { items, next } = await recently(get, "/v1/availability", { pollutant, length, limit: MOST_PERIODS });
  if (!items.length)
    return note(
      `No ${length} has readings of this pollutant yet. Stations are uploaded first, and then their readings.`,
    );
  const covariates = Object.keys(items[0].covariates).map((name) => [name, (each) => each.covariates[name]]);
  return [
    table(
      [
        ["Period", (each) => each.period, periodName],
        ["Stations", (each) => each.stations, (count, { days }) => (count || !days ? number(count, 0) : "too few days")],
        ...(items.some((each) => each.days) ? [["Days with readings", (each) => each.days || null]] : []),
        ...covariates,
      ],
      items,
    ),
    note(
      covariates.length > 0 && "Each covariate's cell says where its values come from; a dash means that it has none.",
      next && ` These are the newest ${MOST_PERIODS} periods.`,
    ),
  ];
}

export async function layerList(onChange) {
  const layers = await all("/v1/layers");
  const variables = [...new Set(layers.map((each) => each.variable))].map((name) =>
    layers.filter((each) => each.variable === name),
  );
  const oneLayer = ({ variable, period, issued }) => {
    const name = issued ? `${period} issued ${issued}` : period;
    return [
      `${variable}, ${name}`,
      `Delete the layer ${name} of ${variable}?`,
      url(`/v1/layers/${variable}`, { period, issued: issued ?? "none" }),
    ];
  };
  const runs = (some) => (some.some((each) => each.issued) ? [["Issued", (each) => each.issued]] : []);
  const allLayers = (group) => [
    group[0].variable,
    `Delete ${group[0].variable}, which has ${counted(group.length, "layer")}?`,
    `/v1/layers/${group[0].variable}`,
  ];
  const periods = (_, group) =>
    group.length === 1
      ? periodName(group[0].period)
      : folded(
          counted(group.length, "layer"),
          table([["Period", (each) => each.period, periodName], ...runs(group), ...deleting(oneLayer, onChange)], group),
        );
  return !layers.length
    ? note("There is no covariate.")
    : table(
        [
          ["Variable", ([first]) => first.variable],
          ["Periods", (group) => group.length, periods],
          ["Unit", ([first]) => first.unit],
          ["Cells", ([first]) => first.width * first.height, (_, [first]) => `${first.width} × ${first.height}`],
          [
            "Uploaded",
            (group) =>
              group
                .map((each) => each.created)
                .sort()
                .at(-1),
            moment,
          ],
          ...deleting(allLayers, onChange),
        ],
        variables,
        "text",
      );
}

export async function regionList(onChange) {
  const sets = await all("/v1/regions");
  return !sets.length
    ? note("There is no set of regions.")
    : table(
        [
          ["Set", (each) => each.set],
          ["Regions", (each) => each.regions],
          ["Uploaded", (each) => each.created, moment],
          ...deleting(({ set }) => [set, `Delete the regions ${set}?`, `/v1/regions/${set}`], onChange),
        ],
        sets,
        "text",
      );
}

export async function gridList(onChange) {
  const grids = await all("/v1/grids");
  return !grids.length
    ? note("There is no grid. A map needs one.")
    : table(
        [
          ["Grid", (each) => each.name],
          ["Cells", (each) => each.width * each.height, (_, each) => `${each.width} × ${each.height}`],
          ["Cell size", (each) => each.resolution],
          ["Coordinates", (each) => each.crs.slice(0, 30)],
          ["West, south, east, north", (each) => each.bounds.join(", ")],
          ["Mask", (each) => each.mask],
          ...deleting(
            ({ name }) => [
              name,
              `Delete the grid ${name}, and all the maps on it?`,
              `/v1/grids/${name}?with_maps=true`,
            ],
            onChange,
          ),
        ],
        grids,
        "text",
      );
}
