// Steps through a trace. It serves both the widget and the offline page. All text enters the
// document as text nodes, never as markup.

const VCC = 106, M0 = 125, EXEC = 126, SCC = 128;
const PAIRS = ["u64", "i64", "f64"];

function element(name, className, ...children) {
  const node = document.createElement(name);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

function unpack(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Uint32Array(bytes.buffer);
}

const unpackAll = (columns) =>
  Object.fromEntries(Object.entries(columns).map(([name, text]) => [name, unpack(text)]));

// Numbers

const hex = (word) => word.toString(16).padStart(8, "0");

function half(bits) {
  const exponent = (bits >> 10) & 31, fraction = bits & 1023, sign = bits & 0x8000 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - 25);
}

// The fewest digits that `identifies` takes for the value.
function decimal(value, identifies) {
  if (Number.isNaN(value)) return "nan";
  if (!Number.isFinite(value)) return value < 0 ? "-inf" : "inf";
  if (Object.is(value, -0)) return "-0.0";
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return `${value}.0`;
  let digits = 1;
  while (digits < 17 && !identifies(Number(value.toPrecision(digits)))) digits++;
  const text = String(Number(value.toPrecision(digits)));
  return /[.e]/.test(text) ? text : `${text}.0`;
}

function narrow(bits, valueOf) {
  const value = valueOf(bits), neighbours = [valueOf(bits - 1), valueOf(bits + 1)];
  const isNearest = (x) => neighbours.every((y) => !(Math.abs(x - y) <= Math.abs(x - value)));
  const isLargest = neighbours.some((y) => Math.abs(y) === Infinity);
  return decimal(value, (x) => x === value || (!isLargest && value !== 0 && isNearest(x)));
}

const bytes = new DataView(new ArrayBuffer(8));
const single = (word) => (bytes.setUint32(0, word), bytes.getFloat32(0));
const pair = (low, high) => (bytes.setUint32(0, high), bytes.setUint32(4, low), bytes);

const FORMATS = {
  hex,
  u32: (word) => String(word),
  i32: (word) => String(word | 0),
  f16: (word) => narrow(word & 0xffff, half),
  f16x2: (word) => `${FORMATS.f16(word)}, ${FORMATS.f16(word >>> 16)}`,
  bf16: (word) => narrow(word & 0xffff, (bits) => single(bits << 16)),
  f32: (word) => decimal(single(word), (x) => Math.fround(x) === single(word)),
  u64: (low, high) => String(pair(low, high).getBigUint64(0)),
  i64: (low, high) => String(pair(low, high).getBigInt64(0)),
  f64: (low, high) => {
    const value = pair(low, high).getFloat64(0);
    return decimal(value, (x) => x === value);
  },
};

// The trace

class Tape {
  constructor(data) {
    this.lanes = data.lanes;
    this.vectors = unpackAll(data.vectorWrites);
    this.scalars = unpackAll(data.scalarWrites);
    this.modes = unpack(data.modes);
    this.firstScalars = unpack(data.firstScalars);
    const first = unpack(data.firstVectors);
    this.firstVectors = new Map(data.vectors.map(([number], i) => [number, this.row(first, i)]));
  }

  row(words, index) {
    return words.subarray(index * this.lanes, (index + 1) * this.lanes);
  }

  wrote(index, lane) {
    return (this.vectors.lanes[2 * index + (lane >> 5)] >>> (lane & 31)) & 1;
  }

  // The registers after `count` steps, and which of the writes were the last step's.
  state(count) {
    const state = { vectors: new Map(this.firstVectors), scalars: this.firstScalars.slice() };
    const latest = new Map(), { vectors, scalars } = this;
    for (let i = 0; vectors.step[i] < count; i++) latest.set(vectors.register[i], i);
    for (const [number, i] of latest) state.vectors.set(number, this.row(vectors.values, i));
    state.freshVectors = new Map([...latest].filter(([, i]) => vectors.step[i] === count - 1));
    state.freshScalars = new Set();
    for (let i = 0; scalars.step[i] < count; i++) {
      state.scalars[scalars.register[i]] = scalars.value[i];
      if (scalars.step[i] === count - 1) state.freshScalars.add(scalars.register[i]);
    }
    return state;
  }

  lastWrite(numbers, lane, count) {
    const { step, register } = this.vectors;
    return step[step.findLastIndex(
      (at, i) => at < count && numbers.includes(register[i]) && this.wrote(i, lane))];
  }
}

// The view

class Player {
  constructor(root, data, onChange) {
    Object.assign(this, { data, onChange, tape: new Tape(data), count: 0, format: "hex" });
    this.last = data.path.length - 1;
    this.listing = element("div", "ws-listing");
    for (const row of this.listingRows()) this.listing.append(row); // too many for one call
    this.details = element("div", "ws-details");
    this.scalars = element("div", "ws-scalars");
    this.lanes = element("div", "ws-registers");
    this.answer = element("div", "ws-answer");
    this.root = element("div", "wavesim-player tex2jax_ignore mathjax_ignore",
      element("div", "ws-title", element("strong", "", data.title), ` ${data.target}`),
      ...(data.error ? [element("pre", "ws-error", data.error)] : []),
      this.controls(),
      element("div", "ws-panes",
        element("div", "ws-pane", this.listing, this.details),
        element("div", "ws-pane", this.scalars, this.lanes, this.answer)));
    this.root.tabIndex = 0;
    this.root.dataset.lmSuppressShortcuts = "true"; // JupyterLab would take the keys
    this.root.addEventListener("keydown", (event) => this.key(event));
    root.append(this.root);
  }

  controls() {
    const button = (label, text, target) => {
      const node = Object.assign(element("button", "", text), { ariaLabel: label, title: label });
      node.addEventListener("click", () => this.go(target()));
      return node;
    };
    this.slider = Object.assign(element("input"), { type: "range", max: this.last, ariaLabel: "Step" });
    this.slider.addEventListener("input", () => this.go(Number(this.slider.value)));
    this.menu = element("select", "", ...this.data.formats.map((name) => element("option", "", name)));
    this.menu.ariaLabel = "Format";
    this.menu.addEventListener("change", () => this.go(this.count, this.menu.value));
    this.position = element("span", "ws-position");
    return element("div", "ws-controls",
      button("Rewind", "|\u25c2", () => 0),
      button("Step back", "\u25c2 Back", () => this.count - 1),
      button("Step forward", "Step \u25b8", () => this.count + 1),
      button("Go to the end", "\u25b8|", () => this.last),
      this.slider, this.position, this.menu);
  }

  key(event) {
    const { count, last } = this;
    const target = { ArrowLeft: count - 1, ArrowRight: count + 1, Home: 0, End: last }[event.key];
    const isBrowsers = event.altKey || event.ctrlKey || event.metaKey;
    if (target === undefined || isBrowsers || event.target === this.menu) return;
    event.preventDefault();
    this.go(target);
  }

  *listingRows() {
    const ran = new Set(this.data.path);
    let source = "";
    this.rows = [];
    for (const [index, line] of this.data.lines.entries()) {
      for (const label of line.labels) yield element("div", "ws-label", `${label}:`);
      if (line.source && line.source !== source) yield element("div", "ws-source", line.source);
      source = line.source || source;
      const row = element("div", ran.has(index) ? "ws-line" : "ws-line ws-off",
        element("span", "ws-address", line.address), line.text);
      row.addEventListener("click", () => {
        const path = this.data.path, next = path.indexOf(index, this.count + 1);
        if (ran.has(index)) this.go(next < 0 ? path.indexOf(index) : next);
      });
      this.rows.push(row);
      yield row;
    }
  }

  go(count, format = this.format) {
    this.show(count, format);
    this.onChange(this.data.start + this.count, this.format);
  }

  show(count, format) {
    const { start, total, truncated } = this.data;
    this.count = this.slider.value = Math.max(0, Math.min(count, this.last));
    this.format = this.menu.value = format;
    const part = this.last < total ? ` (${start} to ${start + this.last} are here)` : "";
    const whole = truncated ? `the first ${total}` : total;
    this.position.textContent = `step ${start + this.count} of ${whole}${part}`;
    const state = this.tape.state(this.count);
    this.showInstruction();
    this.showScalars(state);
    this.showLanes(state);
    this.answer.replaceChildren("Click a value to see which instruction wrote it.");
  }

  showInstruction() {
    const { data, count, listing } = this;
    const line = data.lines[data.path[count]], row = this.rows[data.path[count]];
    for (const [name, at] of [["ws-next", count], ["ws-done", count - 1]]) {
      listing.querySelector(`.${name}`)?.classList.remove(name);
      this.rows[data.path[at]]?.classList.add(name);
    }
    if (!line) return this.details.replaceChildren(data.ended ? "The wave has ended." : "The trace ends here.");
    const margin = 3 * row.offsetHeight, top = row.offsetTop - listing.scrollTop;
    if (top < margin || top > listing.clientHeight - margin) {
      listing.scrollTop = row.offsetTop - listing.clientHeight / 2;
    }
    this.details.replaceChildren(
      element("div", "", "Next: ", element("strong", "ws-instruction", line.text)),
      ...(data.approximate.includes(line.address) ? [element("div", "", "Approximate: its bits are a guess.")] : []),
      ...(data.accesses[count] ?? []).map((text) => element("div", "ws-access", text)),
      ...line.mnemonics.map((name) => element("pre", "ws-pseudocode", data.pseudocode[name])));
  }

  showScalars({ scalars, freshScalars }) {
    const item = (name, text, ...numbers) => element("span", "", `${name} `,
      element("span", numbers.some((number) => freshScalars.has(number)) ? "ws-fresh" : "", text));
    const mask = (name, first) => {
      const numbers = this.data.lanes > 32 ? [first + 1, first] : [first];
      return item(name, numbers.map((number) => hex(scalars[number])).join(""), ...numbers);
    };
    this.scalars.replaceChildren(
      mask("exec", EXEC), mask("vcc", VCC), item("scc", scalars[SCC], SCC),
      item("m0", hex(scalars[M0]), M0), item("mode", this.tape.modes[this.count].toString(16)),
      ...this.data.scalars.map(([number, name]) => item(name, hex(scalars[number]), number)));
  }

  columns() {
    if (!PAIRS.includes(this.format)) return this.data.vectors.map(([n, name]) => [name, [n]]);
    // The pairs that the code names, and for other registers the even ones.
    const text = this.data.lines.map((line) => line.text).join(" "), columns = [];
    for (const [number, name] of this.data.vectors) {
      if (columns.at(-1)?.[1].includes(number)) continue;
      const spelt = (n) => `${name[0]}[${n % 256}:${(n % 256) + 1}]`;
      const first = text.includes(spelt(number)) ? number : number & ~1;
      columns.push([spelt(first), [first, first + 1]]);
    }
    return columns;
  }

  showLanes(state) {
    const columns = this.columns(), body = element("tbody");
    for (let lane = 0; lane < this.data.lanes; lane++) {
      const isActive = (state.scalars[EXEC + (lane >> 5)] >>> (lane & 31)) & 1;
      const cells = columns.map(([name, numbers]) => this.cell(state, name, numbers, lane));
      body.append(element("tr", isActive ? "" : "ws-off", element("th", "", lane), ...cells));
    }
    const headings = ["lane", ...columns.map(([name]) => name)].map((name) => element("th", "", name));
    const { scrollTop, scrollLeft } = this.lanes;
    this.lanes.replaceChildren(element("table", "", element("thead", "", element("tr", "", ...headings)), body));
    Object.assign(this.lanes, { scrollTop, scrollLeft });
  }

  cell({ vectors, freshVectors }, name, numbers, lane) {
    const words = numbers.map((number) => vectors.get(number)?.[lane] ?? 0);
    const isFresh = numbers.some((n) => freshVectors.has(n) && this.tape.wrote(freshVectors.get(n), lane));
    const cell = element("td", isFresh ? "ws-fresh" : "", FORMATS[this.format](...words));
    Object.assign(cell.dataset, { register: name, lane });
    cell.title = words.map(hex).reverse().join("_");
    cell.addEventListener("click", () => this.explain(name, numbers, lane));
    return cell;
  }

  explain(name, numbers, lane) {
    const { data } = this, count = this.tape.lastWrite(numbers, lane, this.count);
    const subject = `Lane ${lane} of ${name} `;
    if (count === undefined) {
      return this.answer.replaceChildren(`${subject}has not been written since step ${data.start}.`);
    }
    const link = element("button", "", `step ${data.start + count}`);
    link.addEventListener("click", () => {
      this.go(count);
      this.root.focus({ preventScroll: true }); // the link is gone, and the keys must still work
    });
    this.answer.replaceChildren(`${subject}was written at `, link, ` by ${data.lines[data.path[count]].text}`);
  }
}

function mount(root, data) {
  new Player(root, data, () => {}).show(data.step - data.start, data.format);
}

function render({ model, el }) {
  const data = model.get("_data");
  const player = new Player(el, data, (step, format) => {
    model.set("step", step);
    model.set("format", format);
    model.save_changes();
  });
  const follow = () => player.show(model.get("step") - data.start, model.get("format"));
  model.on("change:step", follow);
  model.on("change:format", follow);
  follow();
  requestAnimationFrame(() => player.showInstruction()); // it can scroll only once it is laid out
}

export default { render };
