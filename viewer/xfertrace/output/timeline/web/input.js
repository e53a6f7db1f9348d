// The mouse and the keyboard.

import { summaryOf } from "./details.js";
import { byId, fill } from "./dom.js";
import { RULER_HEIGHT } from "./layout.js";

/** @typedef {import("./app.js").App} App */
/** @typedef {import("./timeline.js").Timeline} Timeline */

const LEAST_DRAG = 4;
const KEY_ZOOM = 1.4;
const KEY_PAN = 0.15;
const KEY_SCROLL = 60;
const WHEEL_FOR_DOUBLING = 250;
const PIXELS_IN_LINE = 30;

/** @param {HTMLElement} element @param {(event: PointerEvent) => void} move @param {PointerEvent} down */
function drag(element, down, move) {
  element.setPointerCapture(down.pointerId);
  element.addEventListener("pointermove", move);
  const stop = () => element.removeEventListener("pointermove", move);
  element.addEventListener("lostpointercapture", stop, { once: true });
}

/** @param {App} app @param {Timeline} timeline */
function listenToTimeline(app, timeline) {
  const [canvas, lanes, tip] = [byId("timeline"), byId("lanes"), byId("tip")];
  let hasDragged = false;
  canvas.onpointerdown = (down) => {
    if (down.button) return;
    const [{ from, to }, scroll] = [app.state.view, lanes.scrollTop];
    const pixel = (to - from) / canvas.clientWidth;
    const selects = down.shiftKey || down.offsetY < RULER_HEIGHT;
    hasDragged = false;
    drag(canvas, down, ({ offsetX, offsetY }) => {
      const [right, lower] = [offsetX - down.offsetX, offsetY - down.offsetY];
      hasDragged ||= Math.hypot(right, lower) >= LEAST_DRAG;
      if (!hasDragged) return;
      if (selects) {
        const [first, last] = [down.offsetX, offsetX]
          .sort((a, b) => a - b)
          .map((x) => from + x * pixel);
        app.set({ selection: { from: first, to: last }, event: null });
      } else {
        app.set({ view: { from: from - right * pixel, to: to - right * pixel } });
        lanes.scrollTop = scroll - lower;
      }
    });
  };
  canvas.onclick = ({ offsetX, offsetY }) => {
    if (hasDragged) return;
    const found = timeline.eventAt(offsetX, offsetY);
    if (found) app.pick(found);
    else app.set({ event: null });
  };
  canvas.ondblclick = () => app.fit();
  canvas.onpointermove = ({ offsetX, offsetY, buttons }) => {
    const found = buttons ? null : timeline.eventAt(offsetX, offsetY);
    fill("tip", found && summaryOf(found));
    canvas.style.cursor = found ? "pointer" : offsetY < RULER_HEIGHT ? "col-resize" : "grab";
    const left = Math.min(offsetX + 12, canvas.clientWidth - tip.offsetWidth);
    Object.assign(tip.style, { left: `${canvas.offsetLeft + left}px`, top: `${offsetY - 32}px` });
  };
  canvas.onpointerleave = () => fill("tip");
  app.watch(["view"], () => fill("tip"));
  /** @param {WheelEvent} event */
  const onWheel = (event) => {
    event.preventDefault();
    const [across, along] = [event.deltaX, event.deltaY].map(
      (delta) => delta * (event.deltaMode ? PIXELS_IN_LINE : 1),
    );
    if (event.shiftKey || Math.abs(across) > Math.abs(along)) {
      app.pan((across || along) / canvas.clientWidth);
    } else {
      app.zoom(2 ** (along / WHEEL_FOR_DOUBLING), event.offsetX / canvas.clientWidth);
    }
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });
}

/** @param {App} app @param {Timeline} timeline */
function listenToMinimap(app, timeline) {
  const minimap = byId("minimap");
  /** @param {PointerEvent} event */
  const centre = ({ offsetX }) => {
    const { from, to } = app.state.view;
    const time = timeline.minimap.timeAt(offsetX / minimap.clientWidth);
    app.pan((time - from) / (to - from) - 0.5);
  };
  minimap.onpointerdown = (down) => {
    centre(down);
    drag(minimap, down, centre);
  };
}

/** @param {App} app */
function listenToKeys(app) {
  const [canvas, search] = [byId("timeline"), byId("search")];
  let anchor = 0.5;
  canvas.addEventListener("pointermove", ({ offsetX }) => (anchor = offsetX / canvas.clientWidth));
  canvas.addEventListener("pointerleave", () => (anchor = 0.5));
  /** @type {Record<string, () => void>} */
  const actions = {
    w: () => app.zoom(1 / KEY_ZOOM, anchor),
    s: () => app.zoom(KEY_ZOOM, anchor),
    a: () => app.pan(-KEY_PAN),
    d: () => app.pan(KEY_PAN),
    f: () => app.fit(),
    m: () => app.set({ selection: app.state.view, event: null }),
    0: () => app.set({ view: app.run }),
    p: () => byId("previous").click(),
    n: () => byId("next").click(),
    t: () => byId("typical").click(),
    "/": () => search.focus(),
    "?": () => byId("ask").click(),
    arrowleft: () => app.step(-1),
    arrowright: () => app.step(1),
    arrowup: () => byId("lanes").scrollBy(0, -KEY_SCROLL),
    arrowdown: () => byId("lanes").scrollBy(0, KEY_SCROLL),
    escape: () => {
      app.choose({ selection: null });
      if (document.activeElement === search) canvas.focus();
    },
  };
  document.onkeydown = (event) => {
    const key = event.key.toLowerCase();
    if (event.ctrlKey || event.metaKey || event.altKey || byId("help").hasAttribute("open")) return;
    const isTyping = event.target === search && key !== "escape";
    const scrollsPanel = /up|down/.test(key) && document.activeElement?.closest("aside, #details");
    if (isTyping && key === "enter") app.step(event.shiftKey ? -1 : 1);
    if (isTyping || scrollsPanel || !(key in actions)) return;
    event.preventDefault();
    actions[key]();
  };
}

/** @param {App} app @param {Timeline} timeline */
export function listen(app, timeline) {
  listenToTimeline(app, timeline);
  listenToMinimap(app, timeline);
  listenToKeys(app);
  const search = /** @type {HTMLInputElement} */ (byId("search"));
  search.oninput = () => app.choose({ search: search.value });
  app.watch(["search"], () => (search.value = app.state.search));
  byId("whole").onclick = () => app.set({ view: app.run });
  byId("ask").onclick = () => /** @type {HTMLDialogElement} */ (byId("help")).showModal();
  byId("theme").onclick = () =>
    app.set({ theme: document.documentElement.dataset.theme === "dark" ? "light" : "dark" });
}
