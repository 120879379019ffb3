// Zoom and pan. The drawing sits in an ordinary scrolling element, so scroll bars, touch and the wheel all work.
class Viewport {
  static READABLE = 0.62;

  constructor(element, minimap, boxes) {
    Object.assign(this, { element, minimap, boxes, svg: element.querySelector("svg"), scale: 1 });
    const { width, height } = this.svg.viewBox.baseVal;
    this.whole = { x: 0, y: 0, width, height };
    element.addEventListener("scroll", () => this.drawMinimap());
    addEventListener("resize", () => this.drawMinimap());
    element.addEventListener("wheel", (event) => this.pinch(event), { passive: false });
    element.addEventListener("pointerdown", () => (this.dragged = 0));
    element.addEventListener("pointermove", (event) => this.drag(event));
    // Letting go after a drag is not a click on whatever lies under the pointer.
    element.addEventListener("click", (event) => this.dragged > 4 && event.stopPropagation(), true);
    for (const type of ["pointerdown", "pointermove"]) {
      minimap.addEventListener(type, (event) => {
        const scale = this.minimapScale();
        if (event.buttons) this.centre(event.offsetX / scale, event.offsetY / scale);
      });
    }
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

  fit(area = this.whole) {
    this.resize(this.scaleFor(area));
    this.centre(area.x + area.width / 2, area.y + area.height / 2);
  }

  // Show the first area whose names can be read. Failing that, show the surroundings of the last.
  show(...areas) {
    const readable = areas.find((area) => this.scaleFor(area) >= Viewport.READABLE);
    if (readable === this.whole) return this.fit();
    const area = readable ?? areas.at(-1);
    this.resize(Math.min(readable ? this.scaleFor(area) : 1, 0.85));
    this.centre(area.x + area.width / 2, area.y + area.height / 2);
  }

  // The area around some KCs.
  around(kcs) {
    const boxes = [...kcs].map((kc) => this.boxes[kc]);
    const x = Math.min(...boxes.map((box) => box.x)) - 20;
    const y = Math.min(...boxes.map((box) => box.y)) - 20;
    const width = Math.max(...boxes.map((box) => box.x + box.width)) + 20 - x;
    return { x, y, width, height: Math.max(...boxes.map((box) => box.y + box.height)) + 20 - y };
  }

  pinch(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    this.zoom(Math.exp(-Math.max(-30, Math.min(event.deltaY, 30)) / 120), event.clientX, event.clientY);
  }

  drag(event) {
    if (event.pointerType !== "mouse" || event.buttons !== 1 || event.target === this.element) return;
    this.dragged += Math.abs(event.movementX) + Math.abs(event.movementY);
    this.element.scrollBy(-event.movementX, -event.movementY);
  }

  minimapScale() {
    return Math.min(180, this.element.offsetWidth / 5) / Math.max(this.whole.width, this.whole.height);
  }

  drawMinimap() {
    const { minimap, element } = this;
    minimap.hidden = this.scale < this.scaleFor(this.whole) * 1.3;
    const scale = this.minimapScale();
    minimap.width = this.whole.width * scale + 1;
    minimap.height = this.whole.height * scale + 1;
    const pen = minimap.getContext("2d");
    for (const box of this.boxes) {
      pen.fillStyle = box.faded ? "#dde3e9" : box.colour;
      pen.fillRect(box.x * scale, box.y * scale, Math.max(box.width * scale, 1), Math.max(box.height * scale, 1));
    }
    const inView = [element.scrollLeft, element.scrollTop, element.clientWidth, element.clientHeight];
    pen.strokeStyle = "#1259c3";
    pen.lineWidth = 1.5;
    pen.strokeRect(...inView.map((length) => (length * scale) / this.scale));
  }
}

