// The player: its controls, and the panes of the other files. player.py joins them into one script,
// with STYLE, for the notebook's output, the widget and the offline page.

const KEYS = "Keys: \u2190 \u2192 or p n step. Tab reaches each pane, where arrows move and Enter goes to " +
  "a value's writer or a line's next visit (with Shift, the previous).";

class Player {
  constructor(host, tape) {
    const { data } = tape;
    Object.assign(this, { tape, data });
    this.answer = new Answer(this);
    this.listing = new Listing(this);
    this.scalars = new Scalars(this.answer);
    this.lanes = new Grid("ws-registers", "Vector registers", this.answer);
    this.access = new Grid("ws-accesses", "Latest access", this.answer);
    this.lds = new Grid("ws-lds", "LDS", this.answer);
    this.details = focusablePane("ws-details", "region", "Instruction", {});
    this.caption = element("div", "ws-caption");
    const pane = (...children) => element("div", "ws-pane", ...children);
    const memory = [
      ...(tape.accesses.step.length ? [pane(this.caption, this.access.node)] : []),
      ...(data.ldsSize ? [pane(element("div", "ws-caption", `LDS, ${counted(data.ldsSize, "byte")}`), this.lds.node)] : []),
    ];
    this.root = element("div", "ws-player",
      element("div", "ws-title", element("strong", "", data.title), ` ${data.target}`),
      ...(data.error ? [element("pre", "ws-error", data.error)] : []),
      this.controls(),
      element("div", "ws-panes", pane(this.listing.node, this.listing.bar, this.details), pane(this.scalars.node, this.lanes.node)),
      this.answer.node,
      element("div", "ws-panes ws-memory", ...memory),
      this.legend());
    this.takeKeys(host);
    // In a shadow, a notebook's styles and its typesetting of mathematics do not reach the player.
    const shadow = host.attachShadow({ mode: "open" }), sheet = new CSSStyleSheet();
    sheet.replaceSync(STYLE);
    shadow.adoptedStyleSheets = [sheet];
    shadow.append(this.root);
    host.classList.add("wavesim-player");
    this.show(data.step - data.start, data.format);
  }

  controls() {
    const { start, total, truncated, formats } = this.data, { last } = this.tape;
    this.slider = Object.assign(element("input"), { type: "range", max: last, ariaLabel: "Step" });
    this.slider.addEventListener("input", () => this.go(this.slider.valueAsNumber));
    this.field = numberField("Step number", (step) => this.goToStep(step));
    this.field.style.width = `${String(total).length + 4}ch`;
    this.menu = Object.assign(element("select", "", ...formats.map((name) => element("option", "", name))), { ariaLabel: "Format" });
    this.menu.addEventListener("change", () => this.go(this.count, this.menu.value));
    const part = last < total ? ` (${start} to ${start + last} are here)` : "";
    return element("div", "ws-controls",
      button("Rewind", "|\u25c2", () => this.go(0)),
      button("Step back", "\u25c2 Back", () => this.go(this.count - 1)),
      button("Step forward", "Step \u25b8", () => this.go(this.count + 1)),
      button("Go to the end", "\u25b8|", () => this.go(last)),
      this.slider, "step", this.field,
      element("span", "ws-total", `of ${truncated ? "the first " : ""}${total}${part}`), this.menu);
  }

  legend() {
    const meanings = {
      next: "next instruction",
      done: "just ran",
      fresh: "just written",
      ...(this.data.ldsSize ? { others: "just written by another wave" } : {}),
      read: "just loaded",
      off: "(inactive lane), or never run",
    };
    const samples = Object.entries(meanings).map(([name, text]) => element("span", `ws-${name}`, text));
    return element("div", "ws-legend", ...samples, element("div", "", KEYS));
  }

  takeKeys(host) {
    const back = () => this.go(this.count - 1), forward = () => this.go(this.count + 1);
    this.root.tabIndex = 0;
    onKeys(this.root, {
      ArrowLeft: back, p: back, ArrowRight: forward, n: forward,
      Home: () => this.go(0), End: () => this.go(this.tape.last),
    });
    // JupyterLab skips this element where it captures keys. Where keys and clicks bubble, it would
    // act on them, and give the focus to the cell.
    host.dataset.lmSuppressShortcuts = "true";
    for (const type of ["keydown", "keypress", "keyup", "mousedown", "dblclick"]) {
      host.addEventListener(type, (event) => event.stopPropagation());
    }
  }

  goToStep(step) {
    const { start, total } = this.data, { last } = this.tape;
    if (Number.isInteger(step) && step >= start && step <= start + last) return this.go(step - start);
    const exists = Number.isInteger(step) && step >= 0 && step <= total;
    const hint = exists ? ` play(trace, step=${step}) makes one that holds that step.` : "";
    this.answer.show({ text: `This player holds steps ${start} to ${start + last}.${hint}` });
    this.field.value = start + this.count;
  }

  go(count, format = this.format) {
    this.show(clamp(count, 0, this.tape.last), format);
    this.onMove?.(this.position);
  }

  get position() {
    return { step: this.data.start + this.count, format: this.format };
  }

  follow({ step, format }) {
    if (step !== this.position.step || format !== this.format) this.show(step - this.data.start, format);
  }

  show(count, format) {
    const moment = new Moment(this.tape, count);
    this.count = this.slider.value = count;
    this.format = this.menu.value = format;
    this.field.value = this.data.start + count;
    this.listing.show(count);
    this.showDetails();
    this.scalars.show(moment, format);
    showLanes(this.lanes, moment, format);
    showAccess(this.access, this.caption, moment, format);
    showLds(this.lds, moment, format);
    this.answer.show({ text: "Choose a value to see which instruction wrote it." });
  }

  showDetails() {
    const { data, tape, count } = this, form = tape.form(count), line = data.lines[form.line];
    if (!line) return this.details.replaceChildren(data.ended ? "The wave has ended." : "The trace ends here.");
    this.details.replaceChildren(
      element("div", "", "Next: ", element("strong", "ws-instruction", form.text)),
      ...(form.approximate ? [element("div", "", "Approximate: its bits are a guess.")] : []),
      ...describeAccesses(tape.accessesOf(count)).map((text) => element("div", "ws-access", text)),
      ...line.mnemonics.map((name) => element("pre", "ws-pseudocode", data.pseudocode[name])));
  }
}

// The offline page.
async function mount(host, data) {
  const { root } = new Player(host, await Tape.load(data));
  root.focus({ preventScroll: true });
  document.addEventListener("click", (event) => event.target !== host && root.focus({ preventScroll: true }));
}
