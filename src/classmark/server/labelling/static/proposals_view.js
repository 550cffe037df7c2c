// Offer discovered classes, to accept, edit or drop.

import { fetchJson } from "./api.js";
import { createClassFields } from "./classes_view.js";
import { createButton, createElement, createNote, createPanel, createProgressBar, setChildren } from "./dom.js";
import { formatPercent } from "./format.js";
import { showView } from "./navigation.js";
import { state, submitAction } from "./store.js";

/** The proposals with their edits, which are kept until they are accepted or replaced. */
let proposals = [];

function createProposal(proposal) {
  const isNew = !state.classes.some(({ label }) => label.toLowerCase() === proposal.label.toLowerCase());
  const checkbox = createElement("input", { type: "checkbox", checked: isNew, "aria-label": `Use ${proposal.label}` });
  const [nameField, descriptionField] = createClassFields(proposal);
  descriptionField.className = "small";
  const element = createElement(
    "div",
    { class: "tile" },
    createElement("div", { class: "row" }, checkbox, nameField, createElement("span", { class: "badge", title: "Share of the rows" }, formatPercent(proposal.share))),
    createElement("p", {}, descriptionField),
    proposal.examples.map((text) => createElement("p", { class: "muted example", dir: "auto", title: text }, text)),
  );
  return { element, getFields: () => checkbox.checked && [nameField.value, descriptionField.value] };
}

/** Return the view, which asks for proposals as soon as enough rows are embedded. */
export function createProposalsView() {
  let hasRequested = proposals.length > 0;
  const content = createElement("div");
  const countField = createElement("input", { type: "number", min: 2, max: 200, placeholder: "Number", "aria-label": "Number of classes" });
  const acceptButton = createButton("Use the selected classes", acceptProposals, { class: "main", disabled: true });
  const onsubmit = (event) => {
    event.preventDefault();
    loadProposals();
  };

  function renderProposals() {
    setChildren(content, createElement("div", { class: "tiles" }, proposals.map(({ element }) => element)));
    acceptButton.disabled = false;
  }

  async function loadProposals() {
    hasRequested = acceptButton.disabled = true;
    setChildren(content, createNote("Grouping the rows…"), createProgressBar("Grouping the rows"));
    try {
      proposals = (await fetchJson(countField.value ? `proposals?count=${countField.value}` : "proposals")).map(createProposal);
      renderProposals();
    } catch (error) {
      setChildren(content, createElement("p", { class: "alert", role: "alert" }, error.message));
    }
  }

  async function acceptProposals() {
    const classes = proposals.map(({ getFields }) => getFields()).filter(Boolean);
    if (classes.length && !(await submitAction("add_classes", { classes })).isSaved) return;
    proposals = [];
    showView("label");
  }

  function handleState() {
    if (hasRequested) return;
    if (state.discovery_fraction >= 1) loadProposals();
    else if (state.error) setChildren(content, createNote("Proposals need the model, which is unavailable."));
    else setChildren(content, createNote("Reading a sample of the rows…"), createProgressBar("Reading a sample", state.discovery_fraction));
  }

  if (hasRequested) renderProposals();
  else handleState();
  const element = createPanel(
    "Proposed classes",
    createNote("Rename them, and deselect those that you do not need. Those with one name are merged. You can change them later."),
    createElement(
      "div",
      { class: "row sticky space-between" },
      acceptButton,
      createElement("form", { class: "row", onsubmit }, countField, createElement("button", {}, "Propose again")),
    ),
    content,
  );
  return { element, handleState };
}
