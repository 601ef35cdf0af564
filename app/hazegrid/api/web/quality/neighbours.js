// A station's readings around a flag, beside those of its nearest neighbours.

import { all, get } from "../service/http.js";
import { curves } from "../ui/charts.js";
import { note } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { lengthOf, periodName, shifted, timeOf } from "../ui/periods.js";

const NEIGHBOURS = 4;
const STEPS_EACH_SIDE = { hour: 24, day: 10, month: 6, season: 2, year: 5 };

export async function besideNeighbours({ station_id: id, period, pollutant }, place) {
  const [first] = period.split("..");
  const steps = STEPS_EACH_SIDE[lengthOf(first)];
  const query = { near: String(place), period: first, pollutant, low_cost: false, limit: NEIGHBOURS + 1 };
  const nearby = await get("/v1/stations", query);
  const others = nearby.features.filter((each) => each.id !== id).slice(0, NEIGHBOURS);
  const readings = await Promise.all(
    [id, ...others.map((each) => each.id)].map((station) =>
      all("/v1/observations", { station, pollutant, period: `${shifted(first, -steps)}..${shifted(first, steps)}` }),
    ),
  );
  const known = [...new Set(readings.flat().map((each) => each.period))].sort((a, b) => timeOf(a) - timeOf(b));
  if (!known.length) return note("Neither the station nor its neighbours have readings near this period.");
  const periods = [known[0]];
  if (lengthOf(first) === "season") periods.push(...known.slice(1));
  else while (periods.at(-1) !== known.at(-1)) periods.push(shifted(periods.at(-1), 1));
  const names = [id, ...others.map((each) => `${each.id}, ${number(each.properties.distance_km, 0)} km`)];
  const series = readings.map((rows, n) => ({
    name: names[n],
    values: periods.map((each) => rows.find((row) => row.period === each)?.[pollutant]),
  }));
  return curves(`${id} beside its neighbours`, periods.map(periodName), series, {
    yLabel: "µg/m³",
    marked: periods.indexOf(first),
  });
}
