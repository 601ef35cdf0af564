// A Web Mercator canvas that pans and zooms by mouse, touch and keyboard.

import { el } from "./dom.js";

const RADIANS = Math.PI / 180;
const MOST_LATITUDE = 85.0511;
const ARROWS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOMS = { "+": 2, "=": 2, "-": 0.5 };
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The world is the unit square. */
export const project = ([lon, lat]) =>
  [lon / 360 + 0.5, 0.5 - Math.asinh(Math.tan(clamp(lat, -MOST_LATITUDE, MOST_LATITUDE) * RADIANS)) / (2 * Math.PI)];
const unproject = ([x, y]) => [(x - Math.floor(x) - 0.5) * 360, Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) / RADIANS];

export class Viewport {
  centre = [0.5, 0.5];
  /** The world's width in pixels. */
  scale = 512;
  #pointers = new Map();
  #travelled = 0;
  #bounds = null;
  #frame = 0;

  constructor(paint, pick) {
    this.paint = paint;
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "application",
      "aria-label": "Map. Arrow keys pan, plus and minus zoom, and Enter gives the estimate at the centre.",
      onpointerdown: (event) => {
        this.canvas.setPointerCapture(event.pointerId);
        if (!this.#pointers.size) this.#travelled = 0;
        this.#pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
      },
      onpointermove: (event) => this.#drag(event.pointerId, [event.offsetX, event.offsetY]),
      onpointerup: (event) => {
        if (this.#pointers.delete(event.pointerId) && this.#travelled < 6) pick(unproject(this.toWorld([event.offsetX, event.offsetY])));
      },
      onpointercancel: (event) => this.#pointers.delete(event.pointerId),
      onwheel: (event) => {
        event.preventDefault();
        this.zoom(2 ** (-clamp(event.deltaY, -120, 120) / 240), [event.offsetX, event.offsetY]);
      },
      onkeydown: (event) => {
        if (event.ctrlKey || event.metaKey || event.altKey) return;
        if (event.key in ARROWS) this.#pan(ARROWS[event.key].map((way) => 50 * way));
        else if (event.key in ZOOMS) this.zoom(ZOOMS[event.key]);
        else if (event.key === "Enter") pick(unproject(this.centre));
        else return;
        event.preventDefault();
      },
      onfocus: () => this.redraw(),
      onblur: () => this.redraw(),
    });
    new ResizeObserver(() => this.redraw()).observe(this.canvas);
  }

  get size() { return [this.canvas.clientWidth, this.canvas.clientHeight]; }
  toScreen(world) { return world.map((value, axis) => (value - this.centre[axis]) * this.scale + this.size[axis] / 2); }
  toWorld(screen) { return screen.map((value, axis) => (value - this.size[axis] / 2) / this.scale + this.centre[axis]); }

  /** Takes effect once the canvas has a size. */
  fit(bounds) {
    this.#bounds = bounds;
    this.redraw();
  }

  zoom(factor, about = this.size.map((side) => side / 2)) {
    const fixed = this.toWorld(about);
    this.scale = clamp(this.scale * factor, 256, 2 ** 24);
    this.#pan(this.toScreen(fixed).map((value, axis) => about[axis] - value));
  }

  redraw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      const [width, height] = this.size;
      if (!width) return;
      if (this.#bounds) {
        const [west, south, east, north] = this.#bounds;
        const [[x0, y0], [x1, y1]] = [project([west, north]), project([east < west ? east + 360 : east, south])];
        [this.centre, this.#bounds] = [[(x0 + x1) / 2, (y0 + y1) / 2], null];
        this.scale = clamp(0.98 * Math.min(width / (x1 - x0), height / (y1 - y0)), 256, 2 ** 24);
      }
      [this.canvas.width, this.canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
      const context = this.canvas.getContext("2d");
      context.scale(devicePixelRatio, devicePixelRatio);
      this.paint(context);
    });
  }

  #pan(pixels) {
    const [x, y] = this.centre.map((value, axis) => value - pixels[axis] / this.scale);
    this.centre = [clamp(x, 0, 1.5), clamp(y, 0, 1)];
    this.redraw();
  }

  #drag(id, now) {
    const before = this.#pointers.get(id);
    if (!before) return;
    const other = [...this.#pointers].find(([each]) => each !== id)?.[1];
    const apart = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
    this.#pointers.set(id, now);
    this.#travelled += apart(now, before);
    if (other) this.zoom(apart(now, other) / (apart(before, other) || 1), other);
    else this.#pan([now[0] - before[0], now[1] - before[1]]);
  }
}
