// The timeline: its lanes share one zoom and one cursor.

function showTimeline() {
  const { times_ns: times, checkpoints, interval_ns: interval } = profile.timeline;
  const container = byId("lanes");
  if (times.length === 0) {
    fill(container, el("p.empty", null, "This profile has no timeline."));
    for (const control of byId("timeline").querySelectorAll(".hint, .tools")) control.hidden = true;
    return;
  }

  const { omitted_series: omittedSeries, omitted_checkpoints: omittedCheckpoints } = profile.timeline;
  fill(byId("timeline-note"),
    omittedSeries > 0 && `The smallest regions and pools, ${count(omittedSeries)} of them, are not drawn on their own. `,
    omittedCheckpoints > 0 && `An even sample of the checkpoints is marked, and ${count(omittedCheckpoints)} are left out.`);

  const end = Math.max(times.at(-1), 1000);
  const narrowest = Math.min(end, Math.max(4 * interval, 10_000));
  let [from, to] = [0, end];
  let cursor = null;
  let lanes = [];
  const plots = () => lanes.map(({ plot }) => plot).filter(Boolean);

  function zoom(newFrom, newTo) {
    const length = Math.min(Math.max(newTo - newFrom, narrowest), end);
    from = Math.min(Math.max((newFrom + newTo - length) / 2, 0), end - length);
    to = from + length;
    for (const plot of plots()) plot.batch(() => plot.setScale("x", { min: from, max: to }));
    byId("zoom-reset").disabled = byId("zoom-out").disabled = length === end;
    showValues();
  }

  function zoomBy(factor) {
    const middle = times[cursor] ?? (from + to) / 2;
    const half = ((to - from) * factor) / 2;
    const point = cursor;
    zoom(middle - half, middle + half);
    if (point != null) moveCursor(point);
  }

  const reset = () => zoom(0, end);

  function moveCursor(wanted) {
    const point = Math.min(Math.max(wanted, 0), times.length - 1);
    const overshoot = Math.min(times[point] - from, 0) + Math.max(times[point] - to, 0);
    if (overshoot) zoom(from + overshoot, to + overshoot);
    for (const plot of plots()) plot.setCursor({ left: plot.valToPos(times[point], "x"), top: 0 }, false);
    cursor = point;
    showValues();
  }

  /** The values under the cursor, or else at the end of what is in view. */
  function showValues() {
    const point = cursor ?? Math.max(times.findLastIndex((time) => time <= to), 0);
    const phase = !omittedCheckpoints && checkpoints.findLast((checkpoint) => checkpoint.time_ns <= times[point]);
    byId("timeline-moment").textContent = `Values at ${moment(times[point], end / times.length)}${phase ? ` · ${phase.label}` : ""}`;
    for (const { lane, entries } of lanes) {
      const entry = (shape) => ({ color, name, values }) => legendEntry(color, name, size(values[point]), shape);
      if (entries) fill(entries, lane.lines?.map(entry(".line")), lane.areas?.toReversed().map(entry("")));
    }
  }

  function onCursor(point) {
    if (point === cursor) return;
    cursor = point;
    showValues();
  }

  function draw() {
    for (const plot of plots()) plot.destroy();
    lanes = timelineLanes().map((lane) => ({ lane }));
    fill(container, lanes.map((view) => {
      const { title, subtitle, unknown, areas, lines } = view.lane;
      const hasData = areas || lines;
      view.canvas = hasData ? el("div.plot") : null;
      view.entries = hasData ? el("div") : null;
      return el("div.lane", { "data-lane": title },
        view.canvas ?? el("p.empty", null, unknown),
        el("div.legend", null,
          el("h3.clip", { title: subtitle }, title, subtitle && el("span", null, subtitle)),
          view.entries,
          hasData && unknown ? el("p.muted", null, unknown) : null));
    }));
    lanes.filter(({ canvas }) => canvas).forEach((view, index, all) => {
      const place = { isFirst: index === 0, isLast: index === all.length - 1 };
      view.plot = createPlot(view.lane, view.canvas, { ...place, onCursor, onSelect: zoom, onReset: reset });
    });
    zoom(from, to);
  }

  const step = (direction) => (event) =>
    moveCursor((cursor ?? times.findIndex((time) => time >= from) - direction) + direction * (event.shiftKey ? 10 : 1));
  onKeys(container, {
    ArrowLeft: step(-1),
    ArrowRight: step(1),
    Home: () => moveCursor(0),
    End: () => moveCursor(times.length - 1),
    "+": () => zoomBy(0.5),
    "=": () => zoomBy(0.5),
    "-": () => zoomBy(2),
    Escape: reset,
  });
  byId("zoom-in").onclick = () => zoomBy(0.5);
  byId("zoom-out").onclick = () => zoomBy(2);
  byId("zoom-reset").onclick = reset;
  onWidthChange(container, draw);
  document.addEventListener("themechange", draw);
  filter.follow(draw);
}
