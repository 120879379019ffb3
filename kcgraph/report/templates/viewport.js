// Zoom, pan and print for a drawing. It sits in an ordinary scrolling element, so scroll bars and the wheel work.
class Viewport {
  static READABLE = 0.62;
  static PRINTABLE = 0.72; // Names come out at 7 pt.
  static SHEET = { width: 680, height: 900 };

  constructor(element, minimap) {
    Object.assign(this, { element, minimap, scale: 1 });
    element.addEventListener("scroll", () => this.drawMinimap());
    addEventListener("resize", () => this.drawMinimap());
    element.addEventListener("wheel", (event) => this.wheel(event), { passive: false });
    element.addEventListener("touchstart", () => (this.fingers = null), { passive: true });
    element.addEventListener("touchmove", (event) => this.pinch(event), { passive: false });
    element.addEventListener("pointerdown", () => (this.dragged = 0));
    element.addEventListener("pointermove", (event) => this.drag(event));
    // Letting go after a drag is not a click on whatever lies under the pointer.
    element.addEventListener("click", (event) => this.dragged > 4 && event.stopPropagation(), true);
    for (const type of ["pointerdown", "pointermove"]) {
      minimap.addEventListener(type, (event) => {
        if (event.buttons) this.centre(event.offsetX / this.minimapScale, event.offsetY / this.minimapScale);
      });
    }
  }

  load(svg) {
    this.svg = svg;
    this.element.replaceChildren(svg);
    const { width, height } = svg.viewBox.baseVal;
    this.whole = { x: 0, y: 0, width, height };
    this.minimapScale = Math.min(300 / width, 130 / height);
    this.boxes = [...svg.querySelectorAll(".kc")].map((shape) => {
      const { e: x, f: y } = shape.transform.baseVal[0].matrix;
      const box = shape.querySelector(".box");
      return { shape, x, y, width: box.width.baseVal.value, height: box.height.baseVal.value, colour: box.getAttribute("stroke") };
    });
  }

  // The area around some KCs.
  around(kcs) {
    const boxes = [...kcs].map((kc) => this.boxes[kc]);
    const x = Math.min(...boxes.map((box) => box.x)) - 20;
    const y = Math.min(...boxes.map((box) => box.y)) - 20;
    const width = Math.max(...boxes.map((box) => box.x + box.width)) + 20 - x;
    return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) + 20 - y };
  }

  // The largest scale at which an area of the drawing is all in view.
  scaleFor(area) {
    const { offsetWidth, offsetHeight } = this.element;
    return Math.min((offsetWidth - 20) / area.width, (offsetHeight - 20) / area.height, 1.2);
  }

  // The point of the drawing at a point of the window, which is by default the middle of the view.
  pointAt(clientX, clientY) {
    const view = this.element.getBoundingClientRect();
    const drawing = this.svg.getBoundingClientRect();
    return [
      ((clientX ?? view.left + this.element.clientWidth / 2) - drawing.left) / this.scale,
      ((clientY ?? view.top + this.element.clientHeight / 2) - drawing.top) / this.scale,
    ];
  }

  resize(scale) {
    this.scale = Math.max(Math.min(scale, 3), this.scaleFor(this.whole) / 1.5);
    this.svg.style.width = `${this.whole.width * this.scale}px`;
    this.svg.style.height = `${this.whole.height * this.scale}px`;
    this.element.classList.toggle("distant", this.scale < 0.28);
  }

  centre(x, y) {
    this.element.scrollTo(x * this.scale - this.element.clientWidth / 2, y * this.scale - this.element.clientHeight / 2);
    this.drawMinimap();
  }

  zoom(factor, clientX, clientY) {
    const [x, y] = this.pointAt(clientX, clientY);
    this.resize(this.scale * factor);
    const [movedX, movedY] = this.pointAt(clientX, clientY);
    this.element.scrollBy((x - movedX) * this.scale, (y - movedY) * this.scale);
    this.drawMinimap();
  }

  fit(area = this.whole, scale = this.scaleFor(area)) {
    this.resize(scale);
    this.centre(area.x + area.width / 2, area.y + area.height / 2);
  }

  // Show the first area whose names can be read. Failing that, show the surroundings of the last.
  frame(...areas) {
    const readable = areas.find((area) => this.scaleFor(area) >= Viewport.READABLE);
    if (readable === this.whole) this.fit();
    else this.fit(readable ?? areas.at(-1), Math.min(readable ? this.scaleFor(readable) : 1, 0.8));
  }

  // Like frame, but keep the reader's zoom if names can be read at it and one of the areas fits.
  reveal(...areas) {
    const fitting = areas.find((area) => this.scaleFor(area) >= Math.min(this.scale, 1.2));
    if (fitting && this.scale >= Viewport.READABLE) this.fit(fitting, this.scale);
    else this.frame(...areas);
  }

  wheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 120), event.clientX, event.clientY);
  }

  // Two fingers move and zoom the map. One finger is left to scroll the page.
  pinch(event) {
    if (event.touches.length !== 2 || !event.cancelable) return;
    event.preventDefault();
    const [a, b] = event.touches;
    const [x, y] = [(a.clientX + b.clientX) / 2, (a.clientY + b.clientY) / 2];
    const apart = Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (this.fingers) {
      this.element.scrollBy(this.fingers.x - x, this.fingers.y - y);
      this.zoom(apart / this.fingers.apart, x, y);
    }
    this.fingers = { x, y, apart };
  }

  drag(event) {
    if (event.pointerType !== "mouse" || event.buttons !== 1 || event.target === this.element) return;
    this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    this.element.scrollBy(-event.movementX, -event.movementY);
  }

  drawMinimap() {
    const { minimap, element, minimapScale: scale } = this;
    minimap.hidden = this.scale < this.scaleFor(this.whole) * 1.3;
    minimap.width = this.whole.width * scale + 1;
    minimap.height = this.whole.height * scale + 1;
    const pen = minimap.getContext("2d");
    for (const box of this.boxes) {
      pen.fillStyle = box.shape.matches(".faded") ? "#dde3e9" : box.colour;
      pen.fillRect(box.x * scale, box.y * scale, Math.max(box.width * scale, 1), Math.max(box.height * scale, 1));
    }
    const inView = [element.scrollLeft, element.scrollTop, element.clientWidth, element.clientHeight];
    pen.strokeStyle = "#1259c3";
    pen.lineWidth = 1.5;
    pen.strokeRect(...inView.map((length) => (length * scale) / this.scale));
  }

  // The area around some KCs, cut into parts that each print legibly on one page. Parts overlap, so that every
  // KC is whole on one of them.
  sheets(kcs) {
    const area = this.around(kcs);
    const cut = (start, size) => {
      const overlap = this.boxes[0][size];
      const count = Math.max(1, Math.ceil((area[size] - overlap) / (Viewport.SHEET[size] / Viewport.PRINTABLE - overlap)));
      const step = (area[size] - overlap) / count;
      return Array.from({ length: count }, (_, place) => ({ [start]: area[start] + place * step, [size]: step + overlap }));
    };
    const lines = [...this.svg.querySelectorAll(".edge")].map((shape) => Object.assign(shape.getBBox(), { shape }));
    return cut("y", "height")
      .flatMap((down, row) => cut("x", "width").map((across, column) => ({ ...down, ...across, row, column })))
      .filter((part) => kcs.some((kc) => holds(part, this.boxes[kc])))
      .map((part) => ({ ...part, svg: this.copyOf(part, [...lines, ...this.boxes]) }));
  }

  copyOf(part, drawn) {
    const copy = this.svg.cloneNode();
    const scale = Math.min(1, Viewport.SHEET.width / part.width, Viewport.SHEET.height / part.height);
    copy.setAttribute("viewBox", [part.x, part.y, part.width, part.height].join(" "));
    copy.style.cssText = `width: ${part.width * scale}px; height: ${part.height * scale}px`;
    copy.append(...drawn.filter((box) => touches(part, box)).map((box) => box.shape.cloneNode(true)));
    return copy;
  }
}

const holds = (a, b) => a.x <= b.x && a.y <= b.y && b.x + b.width <= a.x + a.width && b.y + b.height <= a.y + a.height;
const touches = (a, b) => a.x <= b.x + b.width && b.x <= a.x + a.width && a.y <= b.y + b.height && b.y <= a.y + a.height;
