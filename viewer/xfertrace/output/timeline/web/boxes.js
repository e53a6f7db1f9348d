// Draws the events of one strip.

import { isFailure } from "./events.js";

/** @typedef {import("./timeline.js").Frame} Frame */
/** @typedef {{ top: number, height: number }} Band */

const NARROW = 3;
const LEAST_FOR_TEXT = 26;
const CHARACTER_WIDTH = 6.4;

/** @param {Frame} frame @param {import("./strip.js").Strip} strip
 * @param {Band} band @param {boolean} isOnStream */
function paintBoxes(frame, strip, band, isOnStream) {
  const { context, events, palette, view, width, x } = frame;
  // Neighbouring narrow boxes of one colour are filled at once, which is several times faster.
  let run = { colour: "", left: 0, right: 0 };
  const flush = () => {
    if (run.right === run.left) return;
    context.fillStyle = run.colour;
    context.fillRect(run.left, band.top, run.right - run.left, band.height);
    run = { colour: "", left: 0, right: 0 };
  };
  strip.visible(view, (view.to - view.from) / width, (index) => {
    const row = strip.rows[index];
    const left = Math.max(Math.floor(x(strip.starts[index])), -1);
    const right = Math.max(Math.min(Math.round(x(strip.ends[index])), width + 1), left + 1);
    const colour = palette.ofFamily[events.columns.family[row]];
    if (right - left > NARROW) {
      flush();
      paintBox(frame, row, left, right - left - 1, band, isOnStream);
    } else if (colour === run.colour && left <= run.right) {
      run.right = Math.max(run.right, right);
    } else {
      flush();
      run = { colour, left, right };
    }
  });
  flush();
}

/** @typedef {import("./strip.js").Strip} Strip */

/** Returns a function that filters a strip to the families that pass `test`, and caches that.
 * @param {(family: Family) => boolean} test @returns {(frame: Frame, strip: Strip) => Strip} */
function partWith(test) {
  const parts = new WeakMap();
  return ({ events }, strip) => {
    if (!parts.has(strip)) {
      const wanted = events.job.families.map(test);
      parts.set(
        strip,
        strip.filter((row) => wanted[events.columns.family[row]]),
      );
    }
    return parts.get(strip);
  };
}

const failuresIn = partWith(isFailure);
const copiesIn = partWith((family) => family.array_id !== null);

/** Paints a strip. On a thread's lane, copies and failures are painted again on top, so that they
 * show however short they are and whatever shares their pixel.
 * @param {Frame} frame @param {Strip} strip @param {Band} band @param {boolean} isOnStream */
export function paintStrip(frame, strip, band, isOnStream) {
  const { view, width, x, context } = frame;
  paintBoxes(frame, strip, band, isOnStream);
  if (isOnStream) return;
  if (context.globalAlpha === 1) paintBoxes(frame, copiesIn(frame, strip), band, false);
  const failures = failuresIn(frame, strip);
  failures.visible(view, (view.to - view.from) / width, (index) =>
    paintFailure(frame, failures.rows[index], x(failures.starts[index]), band),
  );
}

/** @param {Frame} frame @param {number} row @param {number} left @param {number} width
 * @param {Band} band @param {boolean} isOnStream */
function paintBox(frame, row, left, width, { top, height }, isOnStream) {
  const { context, events, palette, x } = frame;
  const { family, start, wait, count } = events.columns;
  const [colour, middle] = [palette.ofFamily[family[row]], top + height / 2];
  if (events.family(row).category === "wait") {
    context.fillStyle = palette.striped(colour);
    context.fillRect(left, top, width, height);
    return writeOnStripes(frame, `${events.name(row)} waits`, left, width, middle);
  }
  context.fillStyle = colour;
  context.fillRect(left, top, width, height);
  const isCall = !isOnStream && count[row] === 1;
  const waited = isCall ? Math.min(Math.max(x(start[row] + wait[row]) - left, 0), width) : 0;
  if (wait[row] && waited >= 1) {
    context.fillStyle = palette.striped(colour);
    context.fillRect(left, top, waited, height);
    writeOnStripes(frame, `${events.name(row)} waits`, left, waited, middle);
  }
  const isDimmed = context.globalAlpha < 1;
  context.fillStyle = isDimmed ? palette.theme.text : palette.inkOfFamily[family[row]];
  const launch = !isOnStream && events.family(row).category === "kernel" ? "launch " : "";
  const text = `${launch}${events.name(row)}${count[row] > 1 ? ` ×${count[row]}` : ""}`;
  if (height >= 12) write(context, text, left + waited, width - waited, middle);
}

/** Text needs a plain ground to be legible there.
 * @param {Frame} frame @param {string} text
 * @param {number} left @param {number} width @param {number} y */
export function writeOnStripes({ context, palette }, text, left, width, y) {
  if (width < LEAST_FOR_TEXT + 8) return;
  const needed = text.length * CHARACTER_WIDTH + 7;
  const room = Math.min(width - 8, needed);
  context.fillStyle = palette.theme.page;
  context.fillRect(left + 4, y - 8, Math.min(room, context.measureText(text).width + 8), 15);
  context.fillStyle = palette.theme.text;
  write(context, text, left + 4, room, y);
}

/** @param {CanvasRenderingContext2D} context @param {string} text
 * @param {number} left @param {number} width @param {number} y */
export function write(context, text, left, width, y) {
  if (width < LEAST_FOR_TEXT) return;
  const room = Math.floor((width - 6) / CHARACTER_WIDTH);
  context.fillText(
    text.length > room ? `${text.slice(0, room - 1)}…` : text,
    left + 4,
    y,
    width - 6,
  );
}

/** @param {Frame} frame @param {number} row @param {number} left @param {Band} band */
function paintFailure({ context, events, palette }, row, left, { top, height }) {
  const middle = top + height / 2;
  context.fillStyle = palette.theme.danger;
  context.beginPath();
  context.arc(left, middle, 8, 0, 2 * Math.PI);
  context.fill();
  context.fillStyle = palette.theme.page;
  context.textAlign = "center";
  context.fillText(events.family(row).category === "failure" ? "!" : "?", left, middle + 1);
  context.textAlign = "left";
}
