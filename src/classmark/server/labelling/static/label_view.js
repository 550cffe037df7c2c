// The main view: one row at a time.

import { fetchJson } from "./api.js";
import { createClassChooser, createScreeningChooser } from "./class_chooser.js";
import { createButton, createElement, createNote, createPanel, createUndoButton, isolateText, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { showView } from "./navigation.js";
import { showToast } from "./notices.js";
import { ReactionGuard } from "./reaction_guard.js";
import { createRowText, formatRowLocation } from "./row_text.js";
import { setState, state, submitAction, submitLabels, submitUndo } from "./store.js";

const LONG_TEXT_LENGTH = 340;

/** Return the view, which loads the current row. */
export function createLabelView() {
  const element = createElement("div", { id: "labeller" }, createElement("p", { class: "card muted" }, "Loading…"));
  const guard = new ReactionGuard(element);
  let card, chooser, text, undo;

  const focusText = () => text.focus({ preventScroll: true });
  const runAction = (event, action) => guard.runAction(event, async () => renderCard((await action()).card));
  const skipRow = (event) => runAction(event, () => submitAction("skip", { key: card.key }));
  const undoAction = (event) => runAction(event, () => submitUndo(undo));
  const showSimilarRows = (event) => guard.isAccepted(event) && showView("similar", { card, ...chooser.getLabels() });

  function renderCard(newCard) {
    if (newCard === undefined) return;
    [card, undo] = [newCard, state.undo];
    if (!card) return setChildren(element, createFinishedPanel(createUndoButton(undo, undoAction, "ArrowLeft")));
    const submit = (event, labels, newLabels) => runAction(event, () => submitLabels([card], labels, newLabels, card));
    chooser = (state.find ? createScreeningChooser : createClassChooser)({ suggestions: card.suggestions, guard, submit, focusText });
    text = createRowText(card, {
      id: "row-text", tabindex: "0", role: "article", "data-row-key": card.key,
      class: state.typical_length > LONG_TEXT_LENGTH && "long",
    });
    const toolbar = createElement(
      "div",
      { class: "row toolbar single-line space-between" },
      createUndoButton(undo, undoAction, "ArrowLeft"),
      !state.find && createButton("Similar rows", showSimilarRows, { key: "=", class: "quiet" }),
      createButton("Skip", skipRow, { key: "ArrowRight", class: "quiet" }),
    );
    const heading = createElement("h1", { class: "muted" }, formatRowLocation(card), state.find && [" · looking for ", isolateText(state.find)]);
    setChildren(element, !state.classes.length && createProposalsOffer(), createElement("section", { class: "card" }, heading, text, chooser.element, toolbar));
    focusText();
  }

  function handleShortcut(key, event) {
    if (key === "ArrowLeft") undoAction(event);
    else if (!card) return false;
    else if (key === "ArrowRight") skipRow(event);
    else if ((key === "=" || key === "+") && !state.find) showSimilarRows(event);
    else return chooser.handleShortcut(key, event);
    return true;
  }

  fetchJson("card").then((reply) => {
    setState(reply.state);
    renderCard(reply.card);
    guard.restartDelay();
  }, (error) => showToast(error.message));
  return { element, handleShortcut };
}

function createProposalsOffer() {
  return createElement(
    "div",
    { class: "notice row space-between" },
    "There are no classes yet. Start from proposed ones, or type your own below.",
    createButton("Propose classes", () => showView("proposals"), { class: "main" }),
  );
}

function createFinishedPanel(undoButton) {
  const skippedCount = state.skipped_count;
  return createPanel(
    "No row is left to label",
    skippedCount > 0 && createNote(`You skipped ${formatCount(skippedCount, "row")}.`),
    createElement(
      "div",
      { class: "row toolbar" },
      createButton("Export", () => showView("export"), { class: "main" }),
      skippedCount > 0 && createButton("Show the skipped rows", () => showView("search", { status: "skipped" })),
      undoButton,
    ),
  );
}
