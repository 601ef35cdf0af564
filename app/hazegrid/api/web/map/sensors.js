// Low-cost sensors on the map. What one reported is never shown as if it were a monitor's reading.

import { address } from "../service/address.js";
import { all, get, recently, Refusal } from "../service/http.js";
import { session } from "../service/session.js";
import { el, field, note } from "../ui/dom.js";
import { number } from "../ui/format.js";
import { periodName } from "../ui/periods.js";

export const isSensor = ({ properties }) => properties.low_cost === "true";
export const areSensorsHidden = () => address.get("sensors") === "hidden";

const pathOf = ({ model, version }) => `/v1/models/${model}/versions/${version}`;

/** The version's `sensors`, which is null if it uses none. It is fetched only if the service has any. */
async function sensorsUsed(version) {
  const { features } = await recently(get, "/v1/stations", { low_cost: true, limit: 1 });
  return features.length ? (await recently(get, pathOf(version))).sensors : null;
}

/** The legend's entry, which also hides and shows them. */
export function sensorSwitch() {
  const onchange = ({ target }) => address.set({ sensors: target.checked ? null : "hidden" });
  const label = field("Low-cost sensor", el("input", { type: "checkbox", onchange }));
  label.firstChild.after(el("i", { class: "sensor-mark" }));
  return label;
}

/** Its row among the version's sensors. A visitor without a key gets none. */
async function recordOf(id, choice) {
  try {
    const query = { station_id: id, period: choice.period };
    return session.role && (await recently(all, `${pathOf(choice)}/sensors`, query))[0];
  } catch (error) {
    if (error instanceof Refusal) return null;
    throw error;
  }
}

export async function sensorNotice({ id, name }, choice) {
  const used = await sensorsUsed(choice);
  const record = used && (await recordOf(id, choice));
  const corrected =
    record?.correction === "none" ? "not corrected" : `${number(record?.corrected_mean)} after correction`;
  return [
    el("p", {}, `${name ? `${id} (${name})` : id} is a low-cost sensor, and not a monitor.`),
    !used && note("This version corrects no sensors."),
    record &&
      note(
        record.set_aside === record.readings
          ? `Its reading for ${periodName(choice.period)} is set aside. Health: ${record.fault}.`
          : `It reported ${number(record.reported_mean)} µg/m³ in ${periodName(choice.period)} (${corrected}). Health: ${record.health}. Weight: ${number(record.mean_weight, 2)}.`,
      ),
  ];
}

/** How far the nearest monitor is, and the nearest sensor that has a say. */
export async function distances(point) {
  const [station, sensor] = [point.nearest_station_km, point.nearest_sensor_km].map((km) => `${number(km)} km away`);
  const isFused = point.nearest_sensor_km != null;
  const used = isFused ? (await recently(get, pathOf(point))).sensors : await sensorsUsed(point);
  if (!used) return `The nearest station is ${station}.`;
  if (!used.has_monitors) return `This version has no monitor. The nearest low-cost sensor is ${sensor}.`;
  const kind = !used.proxy_stations ? "sensor" : used.sensors ? "sensor or proxy station" : "proxy station";
  if (point.lead) return `The nearest monitor is ${station}. A forecast draws on the monitors alone.`;
  return isFused
    ? `The nearest monitor is ${station}, and the nearest ${kind} that counts is ${sensor}.`
    : `The nearest monitor is ${station}, and no ${kind} is in reach.`;
}
