// The side panel: counts, estimates, curves, when to stop, and failures.

import { sendRequest } from "./api.js";
import { createLineChart } from "./chart.js";
import { createButton, createElement, createNote, createProgressBar, setChildren } from "./dom.js";
import { formatCount, formatNumber, formatPercent } from "./format.js";
import { showView } from "./navigation.js";
import { showToast } from "./notices.js";
import { connectionError, state } from "./store.js";

const MAX_PRECISE_WIDTH = 0.15; // a wider interval is shown in place of the estimate
const renderedInputs = new Map();

const createSection = (title, ...content) => createElement("section", {}, createElement("h2", {}, title), content);

function createFigure(value, detail) {
  return createElement("p", {}, createElement("span", { class: "figure" }, value), " ", createElement("span", { class: "muted" }, detail));
}

function createStopNotice(message, buttonText = "Export", onclick = () => showView("export")) {
  return createElement("div", { class: "notice" }, createElement("p", {}, message), createButton(buttonText, onclick, { class: "small" }));
}

function createCountSection() {
  const { labelled_count, skipped_count, row_count, embedded_fraction } = state;
  return createSection(
    "Labelled",
    createFigure(formatNumber(labelled_count), `of ${formatCount(row_count, "text")}${skipped_count ? `, ${formatNumber(skipped_count)} skipped` : ""}`),
    embedded_fraction < 1 && !state.error && [
      createProgressBar("Texts that the model has read", embedded_fraction),
      createNote(`The model is reading texts: ${Math.floor(100 * embedded_fraction)}%. No need to wait.`),
    ],
  );
}

function createAccuracySections({ accuracy, accuracy_interval, ok_share, random_rows, curve = [], has_all_vectors }) {
  if (accuracy == null) {
    if (!has_all_vectors && state.labelled_count) return createSection("Estimated accuracy", createNote("The model has not read enough texts yet."));
    return createSection("Estimated accuracy", createNote("It appears after a few more labels. Some rows are drawn at random to measure it."));
  }
  const [low, high] = accuracy_interval;
  const points = curve.filter((point) => point.accuracy != null).map((point) => [point.labels, point.accuracy]);
  const minY = Math.min(0.9, Math.floor(10 * Math.min(...points.map(([, y]) => y))) / 10);
  return [
    createSection(
      "Estimated accuracy",
      high - low > MAX_PRECISE_WIDTH
        ? createFigure(`${Math.round(100 * low)}–${formatPercent(high)}`, `most likely ${formatPercent(accuracy)}`)
        : createFigure(formatPercent(accuracy), `likely ${formatPercent(low)} to ${formatPercent(high)}`),
      createNote(`From ${formatCount(random_rows, "random row")} of yours.`),
      points.length > 1 && createLineChart({ name: "Learning curve", points, minY, maxY: 1, formatY: formatPercent, unit: "labels" }),
    ),
    createSection("Sure answers", ok_share == null ? createNote("It appears once the model has read the texts.") : [
      createFigure(formatPercent(ok_share), "get the status ok"),
      ok_share ? createProgressBar("Share of rows that are ok", ok_share) : createNote("The random rows do not yet show a low enough error."),
    ]),
  ];
}

function createScreeningSections({ found, read, curve, recall, p_value, significance_level, can_stop }) {
  const points = curve.map((point) => [point.read, point.found]);
  const goal = `${+(100 * recall).toFixed(2)}% of the includes`;
  return [
    createSection(
      "Found",
      createFigure(formatNumber(found), `in ${formatNumber(read)} read`),
      points.length > 1 && createLineChart({ name: "Found", points, minY: 0, maxY: found || 1, formatY: formatNumber, unit: "read" }),
    ),
    createSection(
      "Stopping rule",
      createElement("p", {}, can_stop ? `Met for ${goal}.` : `Keep going: it is not yet safe to say that you have ${goal}.`),
      createNote(`p ${p_value < 0.001 ? "< 0.001" : `= ${p_value.toFixed(3)}`}. The rule is met below ${significance_level}.`),
    ),
  ];
}

function createAdvice({ screening, has_plateaued }) {
  if (!screening) return has_plateaued && createStopNotice("More labels have stopped paying. This is a good time to export.");
  if (screening.can_stop) return createStopNotice("You can stop: the stopping rule is met.");
  const showSkippedRows = () => showView("search", { status: "skipped" });
  return screening.is_blocked_by_skipped
    && createStopNotice(`To finish, decide on ${formatCount(screening.skipped, "skipped row")}.`, "Show them", showSkippedRows);
}

function createFailure() {
  if (connectionError) return createElement("p", { class: "alert" }, connectionError);
  const retryLearner = () => sendRequest("retry", {}).catch((error) => showToast(error.message));
  return state.error && createElement(
    "div",
    { class: "alert" },
    createElement("p", {}, createElement("strong", {}, "The model has a problem. "), "You can go on: every label is saved."),
    createNote(state.error),
    createButton("Try again", retryLearner, { class: "small" }),
  );
}

/** Fill the element `id` with `createContent()` if `inputs` changed, so that the focus stays put. */
function renderOnChange(id, inputs, createContent) {
  if (renderedInputs.get(id) === JSON.stringify(inputs)) return;
  renderedInputs.set(id, JSON.stringify(inputs));
  setChildren(document.getElementById(id), createContent());
}

/** Bring the panel up to date with the store. */
export function renderProgress() {
  renderOnChange("failure", [connectionError, state?.error], createFailure);
  if (!state) return;
  const quality = state.quality ?? {};
  const { screening } = quality;
  const adviceInputs = [quality.has_plateaued, screening?.can_stop, screening?.is_blocked_by_skipped && screening.skipped];
  renderOnChange("advice", adviceInputs, () => createAdvice(quality));
  renderOnChange("progress", [quality, state.revision, state.embedded_fraction, state.error], () => {
    const sections = state.find ? screening && createScreeningSections(screening) : createAccuracySections(quality);
    return createElement("div", { class: "card" }, createCountSection(), sections);
  });
}
