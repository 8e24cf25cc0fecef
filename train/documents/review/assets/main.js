// Connects the document, the viewer and the editor to the toolbar and the keyboard.

const reviewed = new ReviewedDocument();
const viewer = new PageViewer((line) => editor.selectRange(line, line.text.length, line.text.length));
const magnifier = new LineMagnifier(viewer);
const editor = new LineEditor(selectLine, handleEdit);
let selectedLine = null;
let downloadedContent = reviewed.serializeCorrections();

function showPage(index) {
  const page = reviewed.pages[index];
  if (!page || page === viewer.page) return;
  selectedLine = null;
  viewer.showPage(page);
  editor.showPage(page);
  magnifier.showLine(null);
  getElement("page-select").selectedIndex = index;
  getElement("previous-page").disabled = index === 0;
  getElement("next-page").disabled = index === reviewed.pages.length - 1;
  updateToolbar();
}

function updateLine(line) {
  for (const view of [viewer, editor]) view.updateLine(line, line === selectedLine);
}

function selectLine(line) {
  const previousLine = selectedLine;
  selectedLine = line;
  if (previousLine !== line) {
    if (previousLine) updateLine(previousLine);
    updateLine(line);
  }
  const boxes = line.getTargets().find(isSelected)?.boxes ?? [];
  if (boxes.length) viewer.reveal(boxes.flatMap(getBoxCorners));
  else if (previousLine !== line) viewer.reveal(line.outline);
  magnifier.showLine(line, boxes, editor.getTextarea(line).selectionStart);
  updateToolbar();
}

function handleEdit(line) {
  updateLine(line);
  updateToolbar();
}

function isSelected(target) {
  return compareWithSelection(target) === 0;
}

/** Return a negative number if `target` precedes the selection, 0 if it is selected, or a positive number. */
function compareWithSelection({ line, start, end }) {
  if (line.page !== viewer.page) return line.page.index - viewer.page.index;
  if (line !== selectedLine) return line.index - (selectedLine?.index ?? -1);
  const { selectionStart, selectionEnd } = editor.getTextarea(line);
  if (start === selectionStart && end === selectionEnd) return 0;
  return start >= selectionEnd ? 1 : -1;
}

/** Select the next or previous range to check, across pages and wrapping around. */
function jumpToTarget(isBackward) {
  const targets = reviewed.getTargets();
  const target = isBackward
    ? (targets.findLast((candidate) => compareWithSelection(candidate) < 0) ?? targets.at(-1))
    : (targets.find((candidate) => compareWithSelection(candidate) > 0) ?? targets[0]);
  if (!target) return;
  showPage(target.line.page.index);
  editor.selectRange(target.line, target.start, target.end);
}

function updateToolbar() {
  const targets = reviewed.getTargets();
  const position = targets.findIndex(isSelected) + 1;
  const progress = `${position ? `${position} of ` : ""}${targets.length} to check`;
  getElement("progress").textContent = targets.length ? progress : "No low-confidence characters";
  getElement("next-mark").disabled = !targets.length;
  const count = reviewed.getCorrectedLines().length;
  getElement("download").disabled = !count;
  getElement("download").textContent = `Download ${count || ""} ${count === 1 ? "correction" : "corrections"}`;
}

function downloadCorrections() {
  if (getElement("download").disabled) return;
  downloadedContent = reviewed.serializeCorrections();
  const fileName = `${reviewed.header.document.replace(/\.[^.]*$/, "")}.corrections.json`;
  const url = URL.createObjectURL(new Blob([downloadedContent], { type: "application/json" }));
  createElement("a", { href: url, download: fileName }).click();
  const argument = /^[\p{L}\p{N}._-]+$/u.test(fileName) ? fileName : "FILE"; // other names need a shell's quoting
  getElement("option").textContent = `--corrections ${argument}`;
  getElement("instructions").hidden = false;
}

const ACTIONS = {
  "previous-page": () => showPage(viewer.page.index - 1),
  "next-page": () => showPage(viewer.page.index + 1),
  "zoom-in": () => viewer.zoomBy(ZOOM_STEP),
  "zoom-out": () => viewer.zoomBy(1 / ZOOM_STEP),
  "zoom-fit": () => viewer.fitWidth(),
  "next-mark": (event) => jumpToTarget(event.shiftKey),
  download: downloadCorrections,
};
const GLOBAL_KEYS = { Enter: "next-mark", PageUp: "previous-page", PageDown: "next-page" };
const VIEWER_KEYS = { "+": "zoom-in", "=": "zoom-in", "-": "zoom-out", 0: "zoom-fit" };

function findActionName(event) {
  if (event.isComposing || event.keyCode === 229) return null; // an input method is confirming its text
  if (event.ctrlKey || event.metaKey) return event.key === "s" ? "download" : null;
  // A button that was reached with Tab keeps Enter for itself.
  if (event.key === "Enter" && event.target.matches("button, select")) return null;
  return GLOBAL_KEYS[event.key] ?? (event.target.matches("textarea") ? null : VIEWER_KEYS[event.key]);
}

function initialize() {
  getElement("document-name").textContent = reviewed.header.document;
  document.title = `${reviewed.header.document} – review`;
  if (!reviewed.pages.length) {
    document.querySelector("main").replaceChildren(createElement("p", { textContent: "The document has no scanned pages." }));
    for (const control of document.querySelectorAll("header > :not(h1)")) control.hidden = true;
    return;
  }
  for (const [id, action] of Object.entries(ACTIONS)) {
    getElement(id).addEventListener("click", action);
    getElement(id).addEventListener("mousedown", (event) => event.preventDefault()); // the editor keeps the focus
  }
  const pageSelect = getElement("page-select");
  pageSelect.append(...reviewed.pages.map((page) => new Option(`Page ${page.number}`)));
  pageSelect.addEventListener("change", () => showPage(pageSelect.selectedIndex));
  getElement("show-marks").addEventListener("change", (event) => {
    viewer.overlay.classList.toggle("without-marks", !event.target.checked);
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") event.target.blur();
    const actionName = findActionName(event);
    if (!actionName) return;
    event.preventDefault();
    ACTIONS[actionName](event);
  });
  addEventListener("beforeunload", (event) => {
    if (reviewed.serializeCorrections() !== downloadedContent) event.preventDefault();
  });
  showPage(0);
}

initialize();
