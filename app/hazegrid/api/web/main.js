import { session } from "./api.js";
import { dataTab } from "./data.js";
import { card, el, field, fill, form, load, note, row, submit, warning } from "./dom.js";
import { exceedanceTab } from "./exceedance.js";
import { mapTab } from "./map.js";
import { modelsTab } from "./models.js";

const TABS = new Map(Object.entries({ map: mapTab, exceedance: exceedanceTab, models: modelsTab, data: dataTab }));
const main = document.querySelector("main");
const signOut = document.querySelector("#sign-out");

function route() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    session.key = key;
    history.replaceState(null, "", "#map");
  }
  const tab = TABS.has(location.hash.slice(1)) ? location.hash.slice(1) : "map";
  for (const each of document.querySelectorAll("nav a")) each.ariaCurrent = each.hash === `#${tab}` ? "page" : null;
  signOut.hidden = !session.key;
  fill(main, el("div"));
  load(main.firstChild, TABS.get(tab));
}

function askForKey({ detail }) {
  if (main.querySelector("[type=password]")) return;
  const refused = session.key && warning(detail);
  [session.key, signOut.hidden] = [null, true];
  const key = el("input", { type: "password", required: true, pattern: " *[!-~]+ *", autocomplete: "off" });
  const signIn = () => {
    session.key = key.value.trim();
    route();
  };
  fill(main, card("Sign in", refused, form(signIn, row(field("API key", key), submit("Sign in"))),
    note("Ask an admin for a key. The first admin key is in admin.key, in the service's home folder.")));
  key.focus();
}

signOut.addEventListener("click", () => {
  session.key = null;
  route();
});
addEventListener("unauthorised", askForKey);
addEventListener("hashchange", route);
route();
