// A small line chart.

import { createSvgElement } from "./dom.js";
import { formatNumber } from "./format.js";

const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [270, 120, 36, 8, 100];

/** Return a chart named `name` of the `[x, y]` `points`, with a y axis from `minY` to `maxY`. */
export function createLineChart({ name, points, minY, maxY, formatY, unit }) {
  const [minX, maxX] = [points[0][0], points.at(-1)[0]];
  const scaleX = (x) => LEFT + ((x - minX) / (maxX - minX || 1)) * (WIDTH - LEFT - 2);
  const scaleY = (y) => BOTTOM - ((y - minY) / (maxY - minY || 1)) * (BOTTOM - TOP);
  const coordinates = points.map(([x, y]) => `${scaleX(x)},${scaleY(y)}`).join(" ");
  const createText = (x, y, anchor, text) => createSvgElement("text", { x, y, "text-anchor": anchor }, text);
  const description = `${name}: from ${formatY(points[0][1])} at ${minX} ${unit} to ${formatY(points.at(-1)[1])} at ${maxX}`;
  return createSvgElement(
    "svg",
    { class: "chart", viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": description },
    createSvgElement("polygon", { points: `${LEFT},${BOTTOM} ${coordinates} ${scaleX(maxX)},${BOTTOM}` }),
    [minY, maxY].map((y) => [
      createSvgElement("line", { x1: LEFT, x2: WIDTH, y1: scaleY(y), y2: scaleY(y) }),
      createText(LEFT - 5, scaleY(y) + 4, "end", formatY(y)),
    ]),
    createSvgElement("polyline", { points: coordinates }),
    createText(LEFT, HEIGHT - 4, "start", formatNumber(minX)),
    createText(WIDTH, HEIGHT - 4, "end", `${formatNumber(maxX)} ${unit}`),
  );
}
