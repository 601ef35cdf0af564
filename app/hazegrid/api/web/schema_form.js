// Controls made from a JSON schema. One that is left empty leaves the default to the service.

import { el, field, select } from "./dom.js";

/** A number, list or object where the text is one in JSON; else the text. */
export function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text.trim();
  }
}

function control(property, required) {
  const choices = (property.anyOf ?? [property]).filter((each) => each.type !== "null");
  const [{ type, enum: options, minimum, maximum }] = choices.length === 1 ? choices : [{}];
  const usual = property.default == null ? "" : JSON.stringify(property.default).replaceAll('"', "");
  const node = options || type === "boolean"
    ? select([["", usual ? `Default (${usual})` : "Default"], ...(options ?? ["true", "false"])])
    : el("input", {
      required,
      placeholder: usual,
      ...(["number", "integer"].includes(type) && { type: "number", min: minimum, max: maximum, step: type === "number" ? "any" : 1 }),
    });
  node.title = property.description ?? "";
  return { node, read: () => (type === "string" ? node.value.trim() : parsed(node.value)) };
}

export function schemaForm(schema, without = []) {
  const controls = Object.entries(schema.properties ?? {})
    .filter(([name]) => !without.includes(name))
    .map(([name, property]) => ({ name, required: schema.required?.includes(name), ...control(property, schema.required?.includes(name)) }));
  const fields = (keep) => controls.filter(keep).map(({ name, node }) => field(name, node));
  return {
    required: fields((each) => each.required),
    optional: fields((each) => !each.required),
    values: () => Object.fromEntries(controls.filter(({ node }) => node.value.trim()).map(({ name, read }) => [name, read()])),
  };
}
