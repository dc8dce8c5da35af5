// Search, zoom and pan for each picture. Names are only ever read, never written as markup.
const LEGIBLE_SCALE = 0.3;
const LARGEST_SCALE = 4;

const contains = (element, words) =>
  element.textContent.toLowerCase().includes(words.trim().toLowerCase());

class Viewer {
  constructor(root) {
    this.svg = root.querySelector("svg");
    this.view = this.svg.viewBox.baseVal;
    this.whole = { width: this.view.width, height: this.view.height };
    this.boxes = [...root.querySelectorAll(".box")];
    this.lines = [...root.querySelectorAll(".line")];
    this.status = root.querySelector("output");
    this.found = [];
    this.listenToToolbar(root);
    this.listenToPointer();
    this.fit();
    if (this.scale < LEGIBLE_SCALE) this.status.textContent = "Search or zoom in to read the boxes";
    new ResizeObserver(() => (this.isFitted ? this.fit() : this.zoom(1))).observe(this.svg);
  }

  listenToToolbar(root) {
    const search = root.querySelector("input");
    search.oninput = () => this.search(search.value);
    search.onkeydown = (event) => {
      if (event.key === "Enter") this.visit(event.shiftKey ? -1 : 1);
    };
    root.querySelector(".zoom-in").onclick = () => this.zoom(1.5);
    root.querySelector(".zoom-out").onclick = () => this.zoom(1 / 1.5);
    root.querySelector(".fit").onclick = () => this.fit();
  }

  listenToPointer() {
    let last = null;
    this.svg.onpointerdown = (event) => {
      last = event;
      const box = event.target.closest(".box");
      if (box) this.choose(box);
      this.svg.setPointerCapture(event.pointerId);
    };
    this.svg.onpointerup = this.svg.onpointercancel = () => (last = null);
    this.svg.onpointermove = (event) => {
      if (!last) return;
      const [from, to] = [this.pointOf(last), this.pointOf(event)];
      this.show(this.x + from.x - to.x, this.y + from.y - to.y, this.scale);
      last = event;
    };
    this.svg.ondblclick = (event) => this.zoom(2.5, this.pointOf(event));
    // A plain wheel scrolls the page. A pinch on a touchpad arrives with ctrlKey set.
    this.svg.onwheel = (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / 250), this.pointOf(event));
    };
  }

  pointOf(event) {
    const toPicture = this.svg.getScreenCTM().inverse();
    return new DOMPoint(event.clientX, event.clientY).matrixTransform(toPicture);
  }

  get fitScale() {
    const { clientWidth, clientHeight } = this.svg;
    return Math.min(clientWidth / this.whole.width, clientHeight / this.whole.height, 1.25);
  }

  show(x, y, scale) {
    Object.assign(this, { x, y, scale, isFitted: false });
    const [width, height] = [this.svg.clientWidth / scale, this.svg.clientHeight / scale];
    Object.assign(this.view, { x: x - width / 2, y: y - height / 2, width, height });
    this.svg.classList.toggle("far", scale < LEGIBLE_SCALE);
  }

  fit() {
    this.show(this.whole.width / 2, this.whole.height / 2, this.fitScale);
    this.isFitted = true;
  }

  zoom(factor, about = this) {
    const scale = Math.min(Math.max(this.scale * factor, this.fitScale), LARGEST_SCALE);
    const kept = this.scale / scale;
    this.show(about.x + (this.x - about.x) * kept, about.y + (this.y - about.y) * kept, scale);
  }

  choose(box) {
    for (const other of this.boxes) other.classList.toggle("chosen", other === box);
    for (const line of this.lines) {
      line.classList.toggle("near", line.dataset.ends.split(" ").includes(box?.dataset.number));
    }
  }

  centre(box) {
    const { e: left, f: top } = box.transform.baseVal[0].matrix;
    const { width, height } = box.querySelector(".frame").getBBox();
    this.choose(box);
    this.show(left + width / 2, top + height / 2, Math.max(this.scale, 1));
  }

  search(words) {
    const nameOf = (box) => box.querySelector("title");
    const isExact = (box) => nameOf(box).textContent.toLowerCase() === words.trim().toLowerCase();
    const found = words.trim() ? this.boxes.filter((box) => contains(nameOf(box), words)) : [];
    for (const box of this.found) box.classList.remove("found");
    for (const box of found) box.classList.add("found");
    this.found = found.sort((first, second) => isExact(second) - isExact(first));
    this.place = 0;
    this.status.textContent = words.trim() ? "No match" : "";
    this.choose(null);
    this.visit(0);
  }

  visit(step) {
    const count = this.found.length;
    if (!count) return;
    this.place = (this.place + step + count) % count;
    this.status.textContent = `${this.place + 1} of ${count}${count > 1 ? "; Enter for the next" : ""}`;
    this.centre(this.found[this.place]);
  }
}

const viewers = new Map([...document.querySelectorAll(".viewer")].map((v) => [v.id, new Viewer(v)]));

document.addEventListener("click", (event) => {
  const [button, network] = [event.target.closest("[data-show]"), viewers.get("network-viewer")];
  if (!button || !network) return;
  network.centre(network.boxes[button.dataset.show]);
  network.svg.scrollIntoView({ block: "nearest" });
});

document.querySelector("#filter")?.addEventListener("input", (event) => {
  for (const variable of document.querySelectorAll(".variable")) {
    variable.hidden = !contains(variable.querySelector(".link"), event.target.value);
  }
});
