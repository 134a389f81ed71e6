// What the panes are made of. All text enters the document as text nodes, never as markup.
//
// An element that can take the focus is never replaced: the focus would fall to the notebook, and
// the keys with it. So a pane takes the focus as a whole, and moves a cursor over its contents.

const ROW_HEIGHT = 17;

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function button(label, text, action) {
  return Object.assign(element("button", "", text), { ariaLabel: label, title: label, onclick: action });
}

function numberField(label, action) {
  const node = Object.assign(element("input"), { type: "number", ariaLabel: label });
  node.addEventListener("change", () => action(node.valueAsNumber));
  node.addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault();
    action(node.valueAsNumber); // even if it is the number that was there
  });
  return node;
}

// Calls the action that is named after a key, if there is one.
function onKeys(node, actions) {
  node.addEventListener("keydown", (event) => {
    const isTaken = event.defaultPrevented || event.altKey || event.ctrlKey || event.metaKey;
    if (isTaken || !Object.hasOwn(actions, event.key) || event.target.matches("select, [type=number]")) return;
    event.preventDefault();
    actions[event.key](event);
  });
}

function focusablePane(className, role, label, actions) {
  const node = Object.assign(element("div", className), { tabIndex: 0, role, ariaLabel: label });
  onKeys(node, actions);
  return node;
}

function placeCursor(pane, item) {
  pane.querySelector(".ws-cursor")?.classList.remove("ws-cursor");
  item?.classList.add("ws-cursor");
  pane.ariaActiveDescendantElement = item ?? null;
}

// A table that draws only the cells in view, since LDS can have 80,000 of them.
//
// Its `sheet` has a `corner`, a count of `rows`, `headings`, `label(row)`, `cell(row, column)` that
// gives a `text` and `marks`, and `explain(row, column)`.
class Grid {
  constructor(className, label, answer) {
    Object.assign(this, { answer, top: 0, left: 0, row: 0, column: 0, fit: { rows: 1, columns: 8 } });
    const move = (rows, columns) => this.choose(this.row + rows, this.column + columns);
    this.node = focusablePane(`ws-grid ${className}`, "grid", label, {
      ArrowUp: () => move(-1, 0),
      ArrowDown: () => move(1, 0),
      ArrowLeft: () => move(0, -1),
      ArrowRight: () => move(0, 1),
      PageUp: () => move(-this.fit.rows, 0),
      PageDown: () => move(this.fit.rows, 0),
      Home: () => move(-Infinity, -Infinity),
      End: () => move(Infinity, Infinity),
      Enter: () => (move(0, 0), answer.follow()),
    });
    this.view = element("div", "ws-view");
    this.extent = element("div", "", this.view);
    this.ruler = element("span", "ws-ruler", "0".repeat(100));
    this.node.append(this.extent, this.ruler);
    this.node.addEventListener("scroll", () => this.scrolled());
    this.node.addEventListener("keyup", (event) => event.key === "Tab" && this.enter());
    this.node.addEventListener("mousedown", (event) => {
      const { row, column } = event.target.dataset;
      if (!row) return;
      event.preventDefault(); // the cell is about to be redrawn, and could not pass the focus on
      this.node.focus({ preventScroll: true });
      this.choose(Number(row), Number(column));
    });
    new ResizeObserver(() => this.paint()).observe(this.node);
  }

  // `wanted` has the `rows` and `columns` to bring into view, each in rising order.
  show(sheet, format, wanted) {
    if (format !== this.format) this.characters = 8;
    Object.assign(this, { sheet, format, wanted });
    this.row = clamp(this.row, 0, sheet.rows - 1);
    this.column = clamp(this.column, 0, sheet.headings.length - 1);
    this.paint();
  }

  enter() {
    const { top, left, fit } = this;
    this.choose(clamp(this.row, top, top + fit.rows - 1), clamp(this.column, left, left + fit.columns - 1));
  }

  choose(row, column) {
    const { sheet } = this;
    if (!sheet.rows || !sheet.headings.length) return;
    this.row = clamp(row, 0, sheet.rows - 1);
    this.column = clamp(column, 0, sheet.headings.length - 1);
    this.wanted = { rows: [this.row], columns: [this.column] };
    this.paint();
    this.answer.show(sheet.explain(this.row, this.column));
  }

  scrolled() {
    const top = Math.round(this.node.scrollTop / ROW_HEIGHT), left = Math.round(this.node.scrollLeft / this.width);
    if (top === this.top && left === this.left) return;
    Object.assign(this, { top, left, wanted: undefined });
    this.paint();
  }

  paint() {
    const { node, sheet, wanted } = this, { clientWidth, clientHeight } = node;
    if (!sheet || !clientWidth) return; // it is painted once it is laid out
    const digit = this.ruler.offsetWidth / 100;
    const margin = (Math.max(sheet.corner.length, sheet.label(sheet.rows - 1).length) + 2) * digit;
    const width = (this.width = Math.ceil((this.characters + 1) * digit));
    const fit = (this.fit = {
      rows: Math.max(Math.floor(clientHeight / ROW_HEIGHT) - 1, 1),
      columns: Math.max(Math.floor((clientWidth - margin) / width), 1),
    });
    const spare = { rows: Math.max(sheet.rows - fit.rows, 0), columns: Math.max(sheet.headings.length - fit.columns, 0) };
    const reveal = (first, size, places) => (places?.length ? Math.min(Math.max(first, places.at(-1) - size + 1), places[0]) : first);
    this.top = clamp(reveal(this.top, fit.rows, wanted?.rows), 0, spare.rows);
    this.left = clamp(reveal(this.left, fit.columns, wanted?.columns), 0, spare.columns);

    const rows = upTo(Math.min(fit.rows + 1, sheet.rows - this.top)).map((at) => this.top + at);
    const columns = upTo(Math.min(fit.columns, sheet.headings.length)).map((at) => this.left + at);
    const headings = columns.map((column) => sheet.headings[column]);
    const cells = rows.map((row) => columns.map((column) => ({ row, column, ...sheet.cell(row, column) })));
    const longest = Math.max(...headings.map((text) => text.length), ...cells.flat().map(({ text }) => text.length));
    if (longest > this.characters) return (this.characters = longest), this.paint();

    this.draw(headings, rows, cells);
    this.view.style.cssText = `width: ${clientWidth}px; height: ${clientHeight}px; ` +
      `--ws-columns: ${margin}px repeat(${columns.length || 1}, ${width}px); line-height: ${ROW_HEIGHT}px`;
    this.extent.style.cssText =
      `width: ${clientWidth + spare.columns * width}px; height: ${clientHeight + spare.rows * ROW_HEIGHT}px`;
    if (Math.round(node.scrollTop / ROW_HEIGHT) !== this.top) node.scrollTop = this.top * ROW_HEIGHT;
    if (Math.round(node.scrollLeft / width) !== this.left) node.scrollLeft = this.left * width;
  }

  draw(headings, rows, cells) {
    const part = (role, className, ...children) => Object.assign(element("div", className, ...children), { role });
    const cell = ({ row, column, text, marks }) => {
      const node = part("gridcell", marks, text);
      Object.assign(node.dataset, { row, column, heading: this.sheet.headings[column] });
      return node;
    };
    this.view.replaceChildren(
      part("row", "ws-headings", ...[this.sheet.corner, ...headings].map((text) => part("columnheader", "", text))),
      ...rows.map((row, at) => part("row", "", part("rowheader", "", this.sheet.label(row)), ...cells[at].map(cell))));
    placeCursor(this.node, this.view.querySelector(`[data-row="${this.row}"][data-column="${this.column}"]`));
  }
}
