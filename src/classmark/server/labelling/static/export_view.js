// Export the sorted file and the model, with progress, and download them.

import { fetchJson, sendRequest } from "./api.js";
import { createButton, createElement, createNote, createPanel, createProgressBar, isolateText, setChildren } from "./dom.js";
import { formatCount } from "./format.js";
import { showToast } from "./notices.js";
import { setState, state, subscribeToState } from "./store.js";

const BLOB_LIFETIME_MS = 60_000;
let isDownloadPending = false;

/** Download the file `kind` as `name`. A plain link could not send the secret. */
async function downloadFile(kind, name) {
  try {
    const href = URL.createObjectURL(await (await sendRequest(`files/${kind}`)).blob());
    createElement("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), BLOB_LIFETIME_MS);
  } catch (error) {
    showToast(error.message);
  }
}

// Outside the view, so that the files arrive even if labelling goes on meanwhile.
subscribeToState(async () => {
  if (!isDownloadPending || state.export.stage !== "done") return;
  isDownloadPending = false;
  for (const [kind, { name }] of Object.entries(state.export.files)) await downloadFile(kind, name);
});

function createStatus({ stage, error, fraction, row_count, files, revision, omitted_count }) {
  if (stage === "embedding") return [createNote("Reading the texts…"), createProgressBar("Reading", state.embedded_fraction)];
  if (stage === "training") return [createNote("Training the model…"), createProgressBar("Training")];
  if (stage === "predicting") return [createNote(`Sorted ${formatCount(row_count, "row")}…`), createProgressBar("Sorting", fraction)];
  if (stage === "failed") return createElement("p", { class: "alert" }, error);
  return stage === "done" && [
    revision !== state.revision && createNote("These files are from before your latest change."),
    omitted_count > 0 && createNote(`The input no longer has ${formatCount(omitted_count, "labelled text")}. “Labels only” has them all.`),
    createElement("ul", { class: "list" }, Object.entries(files).map(([kind, { name, path }]) => createElement(
      "li",
      {},
      createButton(["Download ", isolateText(name)], () => downloadFile(kind, name)),
      createNote("Also saved as ", isolateText(path)),
    ))),
  ];
}

/** Return the view. */
export function createExportView() {
  const select = createElement("select", { "aria-label": "Format" }, state.export.suffixes.map((suffix) => new Option(suffix)));
  const startButton = createButton("Export the sorted file and the model", startExport, { class: "main" });
  const status = createElement("div", { class: "actions", role: "status" });
  let renderedStatus;

  async function startExport() {
    try {
      setState(await fetchJson("export", { suffix: select.value }));
      isDownloadPending = true;
    } catch (error) {
      showToast(error.message);
    }
  }

  function handleState() {
    const currentStatus = JSON.stringify([state.export, state.revision, state.export.stage === "embedding" && state.embedded_fraction]);
    if (currentStatus === renderedStatus) return;
    renderedStatus = currentStatus;
    startButton.disabled = !["idle", "done", "failed"].includes(state.export.stage);
    setChildren(status, createStatus(state.export));
  }

  handleState();
  const element = createPanel(
    "Export",
    createElement(
      "p",
      {},
      "You get your own columns, with your labels in ", createElement("strong", {}, isolateText(state.export.label_column)),
      " and the model's answer, confidence and status beside them. The input is not changed.",
    ),
    createElement("div", { class: "row toolbar" }, startButton, select, createButton("Labels only", () => downloadFile("labels", "labels.csv"), { class: "quiet" })),
    status,
  );
  return { element, handleState };
}
