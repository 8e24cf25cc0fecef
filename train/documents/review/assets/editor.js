// The list of editable lines. Recognized text enters the DOM only as text nodes and form values.

function createElement(name, properties = {}) {
  return Object.assign(document.createElement(name), properties);
}

class LineEditor {
  list = getElement("lines");

  /** `onSelect(line)` is called when the caret moves, and `onEdit(line)` after the text has changed. */
  constructor(onSelect, onEdit) {
    this.onSelect = onSelect;
    this.onEdit = onEdit;
  }

  showPage(page) {
    this.list.replaceChildren(...page.lines.map((line) => this.createRow(line)));
    for (const line of page.lines) this.updateLine(line, false);
    this.list.scrollTop = 0;
  }

  createRow(line) {
    const textarea = createElement("textarea", {
      value: line.text,
      rows: 1,
      dir: "auto",
      spellcheck: false, // some browsers send the text to a spelling service
      autocapitalize: "off",
      ariaLabel: `Line ${line.index + 1}`,
    });
    const applyEdit = () => {
      line.setText(textarea.value, textarea.selectionEnd);
      this.onEdit(line);
    };
    textarea.addEventListener("input", applyEdit);
    for (const type of ["focus", "click", "keyup"]) textarea.addEventListener(type, () => this.onSelect(line));

    const revertButton = createElement("button", { textContent: "↺", title: "Revert this line", tabIndex: -1 });
    revertButton.addEventListener("click", () => {
      textarea.value = line.originalText;
      applyEdit();
      textarea.focus();
    });
    const row = createElement("li");
    row.classList.toggle("starts-block", line.index > 0 && line.page.lines[line.index - 1].block !== line.block);
    row.append(createElement("div", { className: "highlights", dir: "auto", ariaHidden: "true" }), textarea, revertButton);
    return row;
  }

  getTextarea(line) {
    return this.list.children[line.index].querySelector("textarea");
  }

  updateLine(line, isSelected) {
    const row = this.list.children[line.index];
    row.classList.toggle("selected", isSelected);
    row.classList.toggle("edited", line.hasCorrection);
    row.querySelector("button").hidden = !line.isEdited;
    this.getTextarea(line).placeholder = line.isUnrecognized ? "Not recognized" : "Text removed";

    const nodes = [];
    let offset = 0;
    for (const { start, end } of line.marks) {
      nodes.push(line.text.slice(offset, start), createElement("mark", { textContent: line.text.slice(start, end) }));
      offset = end;
    }
    row.querySelector(".highlights").replaceChildren(...nodes, line.text.slice(offset));
  }

  /** Focus `line` and select its text from `start` to `end`, so that typing replaces it. */
  selectRange(line, start, end) {
    const textarea = this.getTextarea(line);
    textarea.focus({ preventScroll: true });
    textarea.setSelectionRange(start, end);
    textarea.scrollIntoView({ block: "nearest" });
    this.onSelect(line);
  }
}
