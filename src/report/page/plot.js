// Draws one lane with uPlot.

const AXIS_WIDTH = 74;
const TIME_AXIS_HEIGHT = 28;
/** A limit further than this many times above the data is named, not drawn, or the data would be flat. */
const LIMIT_REACH = 3;
const SIZE_STEPS = Array.from({ length: 64 }, (_, power) => 2 ** power);
const TIME_STEPS = [
  ...[1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9].flatMap((ns) => [ns, 2 * ns, 5 * ns]),
  ...[10, 15, 30].map((seconds) => seconds * 1e9),
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60e9),
  ...[1, 2, 6, 12, 24, 48, 168, 720, 8760, 87600].map((hours) => hours * 3600e9),
];

/** A canvas knows no CSS variables, so this has the browser work one out. */
function resolveColor(variable, alpha = 1) {
  const probe = document.body.appendChild(el("i", { style: `color: var(${variable})` }));
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color.replace(")", `, ${alpha})`);
}

const timeLabels = (_, ticks, _axis, _space, step) => ticks.map((ns) => moment(ns, step));

function createPlot(lane, container, { isFirst, isLast, onCursor, onSelect, onReset }) {
  const times = profile.timeline.times_ns;
  const areas = lane.areas ?? [];
  const lines = lane.lines ?? [];
  const colors = Object.fromEntries(["text", "muted", "grid", "card", "alert"].map((name) => [name, resolveColor(`--${name}`)]));
  const fontFamily = getComputedStyle(document.body).fontFamily;
  const axis = { stroke: colors.muted, font: `11px ${fontFamily}`, ticks: { show: false }, grid: { stroke: colors.grid, width: 1 } };

  const tops = [];
  for (const { values } of areas) {
    const below = tops.at(-1);
    tops.push(below ? values.map((value, point) => below[point] + value) : values);
  }
  // Series 0 is time. An area above the first is filled only down to the one below it.
  const bands = areas.slice(1).map((_, index) => ({ series: [index + 2, index + 1] }));
  const points = { show: times.length === 1 };
  const series = [
    ...areas.map(({ color, faint }) =>
      ({ points, stroke: resolveColor(color), width: faint ? 1.25 : 0, fill: resolveColor(color, faint ? 0.22 : 0.88) })),
    ...lines.map(({ color, faint }) => ({ points, stroke: resolveColor(color, faint ? 0.55 : 1), width: 1 })),
  ];

  function sizeRange(plot, _, most) {
    const peakTime = times[lane.peak?.point];
    const inView = peakTime >= plot.scales.x.min && peakTime <= plot.scales.x.max;
    const top = Math.max(most ?? 0, inView ? lane.peak.bytes : 0, 1);
    const showsLimit = lane.limit && lane.limit.bytes <= top * LIMIT_REACH;
    return [0, Math.max(top, showsLimit ? lane.limit.bytes : 0) * 1.06];
  }

  const hasLabels = isFirst && profile.timeline.checkpoints.length > 0;
  const padding = [hasLabels ? 44 : 24, 22, isLast ? 0 : 12, 0];
  const plot = new uPlot({
    width: container.clientWidth,
    height: (lane.height ?? 112) + (isLast ? TIME_AXIS_HEIGHT : 0),
    padding,
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      drag: { setScale: false, dist: 4 },
      sync: { key: "timeline", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
      bind: { dblclick: () => onReset },
    },
    scales: { x: { time: false, range: (_, from, to) => [from, to] }, y: { range: sizeRange } },
    axes: [
      { ...axis, show: isLast, grid: { show: false }, size: TIME_AXIS_HEIGHT, space: 80, incrs: TIME_STEPS, values: timeLabels },
      { ...axis, size: AXIS_WIDTH, space: lane.height > 200 ? 34 : 20, incrs: SIZE_STEPS, values: (_, ticks) => ticks.map(roundSize) },
    ],
    series: [{}, ...series],
    bands,
    hooks: {
      draw: [(plot) => drawMarks(plot, lane, { hasLabels, colors, fontFamily })],
      setCursor: [(plot) => onCursor(plot.cursor.idx)],
      setSelect: [(plot) => {
        const { left, width } = plot.select;
        plot.setSelect({ width: 0, height: 0 }, false);
        if (width > 0) onSelect(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      }],
    },
  }, [times, ...tops, ...lines.map(({ values }) => values)], container);
  return plot;
}

/** Checkpoints, the limit and the peak, over the series. */
function drawMarks(plot, lane, { hasLabels, colors, fontFamily }) {
  const { ctx } = plot;
  const [left, top, width, height] = ["left", "top", "width", "height"].map((side) => plot.bbox[side] / uPlot.pxRatio);
  const right = left + width;
  const xOf = (ns) => left + plot.valToPos(ns, "x");
  const yOf = (bytes) => top + plot.valToPos(bytes, "y");
  const textWidth = (text) => ctx.measureText(text).width;

  function dashedLine(color, x0, y0, x1, y1) {
    ctx.strokeStyle = color;
    ctx.lineWidth = 1;
    ctx.setLineDash([3, 3]);
    ctx.beginPath();
    ctx.moveTo(x0, y0);
    ctx.lineTo(x1, y1);
    ctx.stroke();
    ctx.setLineDash([]);
  }

  function label(color, text, x, y) {
    ctx.strokeStyle = colors.card;
    ctx.lineWidth = 4;
    ctx.strokeText(text, x, y);
    ctx.fillStyle = color;
    ctx.fillText(text, x, y);
  }

  ctx.save();
  ctx.scale(uPlot.pxRatio, uPlot.pxRatio);
  Object.assign(ctx, { font: `500 11px ${fontFamily}`, textAlign: "left", textBaseline: "middle", lineJoin: "round" });

  // Where checkpoints crowd, some are left for a closer zoom.
  let freeFrom = left;
  for (const checkpoint of profile.timeline.checkpoints) {
    const x = Math.round(xOf(checkpoint.time_ns)) + 0.5;
    if (x < freeFrom || x > right + 1) continue;
    const text = checkpoint.label.length > 24 ? `${checkpoint.label.slice(0, 23)}…` : checkpoint.label;
    freeFrom = x + textWidth(text) + 10;
    ctx.globalAlpha = 0.45;
    dashedLine(colors.muted, x, hasLabels ? 8 : 0, x, top + height);
    ctx.globalAlpha = 1;
    if (hasLabels && freeFrom < right + 22) label(colors.muted, text, x + 5, 14);
  }

  const peakX = lane.peak && xOf(profile.timeline.times_ns[lane.peak.point]);
  if (lane.limit) {
    const inRange = lane.limit.bytes <= plot.scales.y.max;
    const y = inRange ? yOf(lane.limit.bytes) : top;
    const text = `${inRange ? "" : "↑ "}${lane.limit.name} ${roundSize(lane.limit.bytes)}`;
    const awayFromPeak = peakX > left + width / 2 ? left + 4 : right - textWidth(text);
    if (inRange) dashedLine(colors.alert, left, y, right, y);
    label(inRange ? colors.alert : colors.muted, text, awayFromPeak, y - 9);
  }

  if (lane.peak && peakX >= left - 1 && peakX <= right + 1) {
    const y = yOf(lane.peak.bytes);
    const text = `${lane.peak.name ?? "peak"} ${size(lane.peak.bytes)}`;
    label(colors.text, text, Math.max(left, Math.min(peakX - textWidth(text) / 2, right - textWidth(text))), y - 12);
    ctx.beginPath();
    ctx.arc(peakX, y, 3, 0, 2 * Math.PI);
    ctx.stroke();
    ctx.fill();
  }
  ctx.restore();
}
