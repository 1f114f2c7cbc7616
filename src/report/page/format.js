// Figures as text.

const UNKNOWN = "unknown";
const SIZE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const TIME_UNITS = [["d", 86400e9], ["h", 3600e9], ["min", 60e9], ["s", 1e9], ["ms", 1e6], ["µs", 1e3], ["ns", 1]];
const wholeNumbers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

const sum = (items, value = (item) => item) => items.reduce((total, item) => total + value(item), 0);

const sizePower = (bytes) => Math.floor(Math.log2(Math.max(bytes, 1)) / 10);

function size(bytes) {
  if (bytes == null) return UNKNOWN;
  const power = sizePower(bytes);
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${SIZE_UNITS[power]}`;
}

/** For axes and bucket edges, which are round. */
const roundSize = (bytes) => size(bytes).replace(".0 ", " ");

const count = (number) => wholeNumbers.format(number);

const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

function rate(number, ns) {
  const perSecond = (number * 1e9) / ns;
  return perSecond < 10 ? String(Number(perSecond.toPrecision(2))) : count(perSecond);
}

function percent(part, whole) {
  const value = whole ? (100 * part) / whole : 0;
  return value > 0 && value < 0.1 ? "<0.1%" : `${value.toFixed(value > 0 && value < 10 ? 1 : 0)}%`;
}

/** `1.25 s`, or from a minute on in two units: `1 min 40 s`. */
function duration(ns) {
  if (ns === 0) return "0 s";
  const index = TIME_UNITS.findIndex(([, length]) => ns >= length);
  const [unit, length] = TIME_UNITS[index];
  if (ns < 60e9) return `${Number((ns / length).toPrecision(3))} ${unit}`;
  const [smallerUnit, smallerLength] = TIME_UNITS[index + 1];
  const rest = Math.floor((ns % length) / smallerLength);
  return `${Math.floor(ns / length)} ${unit}${rest ? ` ${rest} ${smallerUnit}` : ""}`;
}

/** A moment of the run, with enough digits to tell it from one that is `step` away: `2.50 s`, `1:40`. */
function moment(ns, step) {
  const decimals = Math.min(Math.max(Math.ceil(9 - Math.log10(step) - 1e-9), 0), 6);
  const seconds = Number((ns / 1e9).toFixed(decimals));
  if (profile.duration_ns < 60e9) return `${seconds.toFixed(decimals)} s`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const padded = (text) => text.replace(/^\d\b/, "0$&");
  const end = padded((seconds % 60).toFixed(decimals));
  return profile.duration_ns < 3600e9 ? `${minutes}:${end}` : `${hours}:${padded(String(minutes))}:${end}`;
}

/** Marks a figure that comes from sampled stacks. */
const estimate = (text, exact) => (exact ? text : `≈\u202f${text}`);

/** A path from its crate's folder on, or else its last two parts. */
function shortPlace({ file, line }) {
  if (file == null) return "";
  const parts = file.split(/[/\\]/);
  const source = parts.lastIndexOf("src");
  return parts.slice(source < 0 ? -2 : Math.max(source - 1, 0)).join("/") + (line == null ? "" : `:${line}`);
}

/** `alloc::vec::Vec<alloc::string::String>::push` as `Vec<String>::push`, for where room is short. */
const shortName = (name) => name.replace(/\b(?:[a-z_]\w*::)+(?=[A-Z]|[a-z_]\w*::[a-z_])/g, "");

function originName(origin) {
  if (origin.kind === "named") return origin.head.function + (origin.via ? ` › ${shortName(origin.via)}` : "");
  return origin.kind === "unnamed" ? origin.addresses.join(" < ") : "Other stacks";
}

function originPlace({ head, build_id: buildId }) {
  if (head) return shortPlace(head);
  return buildId ? `build id ${buildId}` : "";
}
