// The document's pages and lines, with the reviewer's edits. Coordinates are in input pixels.

const getElement = (id) => document.getElementById(id);
const parseJson = (element) => JSON.parse(element.textContent);

class Line {
  constructor(record, page, index) {
    Object.assign(this, record);
    this.page = page;
    this.index = index;
    this.originalText = record.text;
  }

  get normalizedText() {
    return this.text.trim().replace(/\s+/g, " ");
  }

  get isEdited() {
    return this.normalizedText !== this.originalText;
  }

  /** Whether the download includes the line: it was edited here, or corrected in an earlier round. */
  get hasCorrection() {
    return this.isEdited || this.isCorrected;
  }

  get isUnrecognized() {
    return !this.originalText && !this.hasCorrection;
  }

  /**
   * Apply an edit. Marks on replaced characters are dropped, and later ones shift.
   * `caret` is the end of the inserted text, which locates an edit among repeated characters.
   */
  setText(text, caret) {
    const shift = text.length - this.text.length;
    const hasSameSuffix = caret - shift >= 0 && text.slice(caret) === this.text.slice(caret - shift);
    const previousEnd = hasSameSuffix ? caret - shift : this.text.length;
    let start = 0;
    while (start < Math.min(previousEnd, previousEnd + shift) && text[start] === this.text[start]) start++;
    this.originalMarks ??= this.marks;
    this.marks = this.marks
      .filter((mark) => mark.end <= start || mark.start >= previousEnd)
      .map((mark) => (mark.end <= start ? mark : { ...mark, start: mark.start + shift, end: mark.end + shift }));
    this.text = text;
    if (text === this.originalText) this.marks = this.originalMarks;
  }

  /** Return the ranges to check: each run of adjacent low-confidence characters, or an unrecognized line. */
  getTargets() {
    if (this.isUnrecognized) return [{ line: this, start: 0, end: 0 }];
    const targets = [];
    for (const { start, end, box } of this.marks) {
      const previous = targets.at(-1);
      if (previous?.end === start) {
        previous.end = end;
        previous.boxes.push(box);
      } else {
        targets.push({ line: this, start, end, boxes: [box] });
      }
    }
    return targets;
  }
}

class ReviewedDocument {
  constructor() {
    this.header = parseJson(document.querySelector(".corrections-header"));
    this.pages = Array.from(document.querySelectorAll(".page-data"), (element, index) => {
      const page = { ...parseJson(element), index, imagesElement: element.nextElementSibling };
      page.lines = page.lines.map((record, lineIndex) => new Line(record, page, lineIndex));
      return page;
    });
    this.lines = this.pages.flatMap((page) => page.lines);
  }

  getTargets() {
    return this.lines.flatMap((line) => line.getTargets());
  }

  getCorrectedLines() {
    return this.lines.filter((line) => line.hasCorrection);
  }

  /** Return the corrections file, with one row per line. */
  serializeCorrections() {
    const rows = this.getCorrectedLines().map((line) =>
      JSON.stringify({ page: line.page.number, text: line.normalizedText, corners: line.corners }),
    );
    const fields = Object.entries(this.header).map(([key, value]) => `  "${key}": ${JSON.stringify(value)},\n`);
    return `{\n${fields.join("")}  "lines": [\n    ${rows.join(",\n    ")}\n  ]\n}\n`;
  }
}
