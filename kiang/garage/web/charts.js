// uPlot, in the garage's colours and at the size of its box.

import { colour } from "./shell.js";

const FONT = `11px ${getComputedStyle(document.body).fontFamily}`;

export const brief = (number) => number.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
export const line = (name, more = {}) => ({ stroke: colour(name), width: 1.75, points: { show: false }, ...more });

export function chart(box, { series, x = {}, y = {}, ...options }) {
  const axis = ({ text = brief, ...more }, size, space) => ({
    stroke: colour("quiet"),
    font: FONT,
    grid: { stroke: colour("raised"), width: 1 },
    ticks: { show: false },
    values: (_, splits) => splits.map(text),
    size,
    space,
    ...more,
  });
  const plot = new uPlot(
    {
      width: 200,
      height: 100,
      padding: [8, 12, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      axes: [axis(x.axis ?? {}, 24, 55), axis(y.axis ?? {}, 44, 26)],
      scales: { x: { time: false, ...x.scale }, y: y.scale ?? {} },
      series: [{}, ...series],
      ...options,
    },
    [[], ...series.map(() => [])],
    box,
  );
  new ResizeObserver(([{ contentRect }]) => contentRect.width && plot.setSize({ width: contentRect.width, height: contentRect.height })).observe(box);
  return plot;
}
