// The page under a comparison slider, with zoom and panning, and the magnified view of one line.

const ZOOM_STEP = 1.4;
const MAX_ZOOM = 16; // screen pixels per input pixel
const WHEEL_ZOOM_RATE = 0.003; // per pixel of scrolling
const MIN_DRAG_DISTANCE = 4; // pixels; a shorter drag is a click
const MAGNIFIER_MARGIN = 0.15; // around the line, in line heights
const MARK_OFFSET = 1; // input pixels
const MARK_COLOR = "#f59e0b";

function createSvgElement(name, attributes = {}) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

function getBoxCorners([left, top, right, bottom]) {
  return [[left, top], [right, top], [right, bottom], [left, bottom]];
}

function getBounds(points) {
  const xs = points.map(([x]) => x);
  const ys = points.map(([, y]) => y);
  return { left: Math.min(...xs), top: Math.min(...ys), right: Math.max(...xs), bottom: Math.max(...ys) };
}

class PageViewer {
  viewport = getElement("viewport");
  stage = getElement("stage");
  overlay = getElement("overlay");
  slider = getElement("slider");
  inputImage = getElement("input-image");
  resultImage = getElement("result-image");
  relativeZoom = 1; // 1 fits the page's width

  constructor(onLineClick) {
    this.onLineClick = onLineClick;
    this.slider.addEventListener("input", () => this.updateDivider());
    this.viewport.addEventListener("scroll", () => this.updateDivider());
    this.viewport.addEventListener("wheel", (event) => this.handleWheel(event), { passive: false });
    this.viewport.addEventListener("pointerdown", (event) => this.startPanning(event));
    new ResizeObserver(() => this.page && this.updateLayout()).observe(this.viewport);
  }

  get zoom() {
    return (this.relativeZoom * this.viewport.clientWidth) / this.page.width;
  }

  showPage(page) {
    this.page = page;
    const images = parseJson(page.imagesElement);
    this.inputImage.src = images.input;
    this.resultImage.src = images.result;
    this.overlay.setAttribute("viewBox", `0 0 ${page.width} ${page.height}`);
    this.overlay.replaceChildren(...page.lines.map(() => createSvgElement("g")));
    for (const line of page.lines) this.updateLine(line, false);
    this.updateLayout();
    this.viewport.scrollTo(0, 0);
  }

  updateLine(line, isSelected) {
    const group = this.overlay.children[line.index];
    // An underline, because a tint would obscure the very glyph that is to be checked.
    const marks = line.marks.map(({ box: [left, , right, bottom] }) =>
      createSvgElement("path", { d: `M${left - MARK_OFFSET} ${bottom + 2 * MARK_OFFSET}H${right + MARK_OFFSET}` }),
    );
    group.replaceChildren(createSvgElement("polygon", { points: line.outline.join(" ") }), ...marks);
    group.classList.toggle("selected", isSelected);
    group.classList.toggle("edited", line.hasCorrection);
    group.classList.toggle("unrecognized", line.isUnrecognized);
    group.onclick = () => this.hasDragged || this.onLineClick(line);
  }

  updateLayout() {
    this.stage.style.width = `${this.page.width * this.zoom}px`;
    this.stage.style.height = `${this.page.height * this.zoom}px`;
    getElement("comparison").style.width = `${this.viewport.clientWidth}px`;
    this.updateDivider();
  }

  /** The divider is fixed in the viewport, so it stays visible at any zoom. */
  updateDivider() {
    const dividerX = (this.viewport.clientWidth * this.slider.valueAsNumber) / 100;
    const stageX = dividerX + this.viewport.scrollLeft - this.stage.offsetLeft;
    getElement("divider").style.left = `${dividerX}px`;
    this.inputImage.style.clipPath = `inset(0 calc(100% - ${stageX}px) 0 0)`;
  }

  /** Multiply the zoom by `factor`, keeping the point at (`x`, `y`) of the viewport in position. */
  zoomBy(factor, x = this.viewport.clientWidth / 2, y = this.viewport.clientHeight / 2) {
    const { viewport, page } = this;
    const pageX = (viewport.scrollLeft + x - this.stage.offsetLeft) / this.zoom;
    const pageY = (viewport.scrollTop + y) / this.zoom;
    const fitZoom = viewport.clientWidth / page.width;
    const minZoom = Math.min(fitZoom, viewport.clientHeight / page.height);
    const maxZoom = Math.max(fitZoom, MAX_ZOOM);
    this.relativeZoom = Math.min(Math.max(this.zoom * factor, minZoom), maxZoom) / fitZoom;
    this.updateLayout();
    viewport.scrollTo(pageX * this.zoom + this.stage.offsetLeft - x, pageY * this.zoom - y);
  }

  fitWidth() {
    this.zoomBy(1 / this.relativeZoom);
  }

  /** Center the viewport on `points` along each axis on which they are not fully visible. */
  reveal(points) {
    const { viewport, zoom } = this;
    const { left, top, right, bottom } = getBounds(points.map(([x, y]) => [x * zoom, y * zoom]));
    if (left < viewport.scrollLeft || right > viewport.scrollLeft + viewport.clientWidth) {
      viewport.scrollLeft = Math.min(left, (left + right - viewport.clientWidth) / 2);
    }
    if (top < viewport.scrollTop || bottom > viewport.scrollTop + viewport.clientHeight) {
      viewport.scrollTop = Math.min(top, (top + bottom - viewport.clientHeight) / 2);
    }
  }

  handleWheel(event) {
    if (!(event.ctrlKey || event.metaKey)) return; // a touchpad's pinch also sets ctrlKey
    event.preventDefault();
    const { left, top } = this.viewport.getBoundingClientRect();
    this.zoomBy(Math.exp(-event.deltaY * WHEEL_ZOOM_RATE), event.clientX - left, event.clientY - top);
  }

  startPanning(start) {
    this.hasDragged = false;
    if (start.pointerType !== "mouse" || start.button !== 0 || start.target === this.viewport) return;
    const { scrollLeft, scrollTop } = this.viewport;
    const pan = (event) => {
      const deltaX = event.clientX - start.clientX;
      const deltaY = event.clientY - start.clientY;
      this.hasDragged ||= Math.hypot(deltaX, deltaY) > MIN_DRAG_DISTANCE;
      if (this.hasDragged) this.viewport.scrollTo(scrollLeft - deltaX, scrollTop - deltaY);
    };
    addEventListener("pointermove", pan);
    addEventListener("pointerup", () => removeEventListener("pointermove", pan), { once: true });
  }
}

class LineMagnifier {
  constructor(viewer) {
    this.views = [
      [getElement("input-crop"), viewer.inputImage],
      [getElement("result-crop"), viewer.resultImage],
    ];
    for (const [canvas, image] of this.views) {
      image.addEventListener("load", () => this.draw());
      new ResizeObserver(() => this.draw()).observe(canvas);
    }
  }

  /** Show `line`, or nothing for null. A long line is centered on `boxes`, or else on the text offset `caret`. */
  showLine(line, boxes = [], caret = 0) {
    Object.assign(this, { line, boxes, caret });
    getElement("magnifier").classList.toggle("active", Boolean(line));
    this.draw();
  }

  draw() {
    if (!this.line) return;
    for (const [canvas, image] of this.views) {
      canvas.width = canvas.clientWidth * devicePixelRatio;
      canvas.height = canvas.clientHeight * devicePixelRatio;
      if (image.complete) this.drawCrop(canvas, image);
    }
  }

  drawCrop(canvas, image) {
    const { corners, outline, page, text } = this.line;
    const [[originX, originY], [endX, endY], , [bottomX, bottomY]] = corners;
    const lineHeight = Math.hypot(bottomX - originX, bottomY - originY);
    const scale = canvas.height / (lineHeight * (1 + 2 * MAGNIFIER_MARGIN));
    const margin = MAGNIFIER_MARGIN * lineHeight * scale;
    const width = Math.hypot(endX - originX, endY - originY) * scale + 2 * margin;
    const angle = (Math.atan2(endY - originY, endX - originX) * 180) / Math.PI;
    const toCanvas = new DOMMatrix().translate(margin, margin).scale(scale).rotate(-angle).translate(-originX, -originY);
    const transformPoint = ([x, y]) => {
      const point = toCanvas.transformPoint({ x, y });
      return [point.x, point.y];
    };

    const mark = this.boxes.length ? getBounds(this.boxes.flatMap(getBoxCorners).map(transformPoint)) : null;
    const focusX = mark ? (mark.left + mark.right) / 2 : (width * this.caret) / Math.max(text.length, 1);
    const scrollX = Math.max(Math.min(focusX - canvas.width / 2, width - canvas.width), 0);
    // A curved line leaves its corners, so follow its top edge at the focus.
    const topEdge = outline.slice(0, outline.length / 2).map(transformPoint);
    const [[, topY]] = topEdge.sort(([x1], [x2]) => Math.abs(x1 - focusX) - Math.abs(x2 - focusX));

    const context = canvas.getContext("2d");
    context.translate(-scrollX, 0);
    context.rect(0, 0, width, canvas.height);
    context.clip();
    context.save();
    context.translate(0, margin - topY);
    context.setTransform(context.getTransform().multiply(toCanvas));
    context.imageSmoothingQuality = "high";
    context.drawImage(image, 0, 0, page.width, page.height);
    context.restore();
    if (mark) {
      context.fillStyle = MARK_COLOR;
      context.fillRect(mark.left, canvas.height - margin / 2, mark.right - mark.left, margin / 2);
    }
  }
}
