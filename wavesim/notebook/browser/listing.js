// The code, with how often each line is visited, and the ways to go to those visits.

class Listing {
  constructor(player) {
    Object.assign(this, { player, tape: player.tape, lines: player.data.lines, rows: [], index: 0 });
    const move = (distance) => () => this.choose(this.index + distance);
    const visit = (event) => (event.shiftKey ? this.previous() : this.next());
    this.node = focusablePane("ws-listing", "listbox", "Listing", {
      ArrowUp: move(-1),
      ArrowDown: move(1),
      PageUp: move(-15),
      PageDown: move(15),
      Enter: visit,
    });
    this.node.addEventListener("mousedown", (event) => {
      if (!event.shiftKey) return;
      event.preventDefault(); // it would select the text since the last click
      this.node.focus({ preventScroll: true });
    });
    for (const row of this.allRows(visit)) this.node.append(row); // too many for one call
    this.subject = element("span", "ws-instruction");
    this.total = element("span");
    this.field = numberField("Visit", (number) => this.nth(number));
    this.bar = element("div", "ws-controls ws-visits", this.subject, "visit", this.field, this.total,
      button("Previous visit", "\u25c2 Previous", () => this.previous()),
      button("Next visit", "Next \u25b8", () => this.next()));
    new ResizeObserver(() => this.reveal(this.index)).observe(this.node);
  }

  *allRows(visit) {
    let source = "";
    for (const [index, line] of this.lines.entries()) {
      // A label or a line of source stands for its first instruction.
      const onclick = (event) => (this.choose(index), visit(event));
      const heading = (className, text) => Object.assign(element("div", className, text), { onclick });
      for (const label of line.labels) yield heading("ws-label", `${label}:`);
      if (line.source !== source) yield heading(line.source ? "ws-source" : "ws-source ws-off", line.source || "no source line");
      source = line.source;
      const row = element("div", line.visits ? "ws-line" : "ws-line ws-off",
        element("span", "ws-count", line.visits ? `${line.visits}\u00d7` : ""),
        element("span", "ws-address", line.address), line.text);
      this.rows.push(Object.assign(row, { role: "option", onclick }));
      yield row;
    }
    const digits = this.lines.reduce((most, { visits }) => Math.max(most, String(visits).length), 1);
    this.node.style.setProperty("--ws-count", `${digits + 1}ch`);
  }

  show(count) {
    for (const [name, at] of [["ws-next", count], ["ws-done", count - 1]]) {
      this.node.querySelector(`.${name}`)?.classList.remove(name);
      this.rows[this.tape.form(at)?.line]?.classList.add(name);
    }
    this.choose(this.tape.form(count).line ?? this.tape.form(count - 1)?.line ?? 0);
  }

  choose(index) {
    this.index = clamp(index, 0, this.lines.length - 1);
    const line = this.lines[this.index];
    if (!line) return;
    placeCursor(this.node, this.rows[this.index]);
    this.reveal(this.index);
    this.subject.textContent = `0x${line.address}:`;
    this.field.value = line.earlier + countBelow(this.visits, this.player.count + 1);
    this.total.textContent = `of ${line.visits}`;
  }

  // The line that ran sticks to the edge of the pane, so it is in view however far the wave jumped.
  reveal(index) {
    const { node } = this, row = this.rows[index];
    if (!row) return;
    row.style.position = "static";
    const { offsetTop, offsetHeight } = row, margin = 3 * offsetHeight, top = offsetTop - node.scrollTop;
    row.style.position = "";
    if (top < margin || top > node.clientHeight - margin) node.scrollTop = offsetTop - node.clientHeight / 2;
  }

  get visits() {
    return this.tape.visits[this.index] ?? [];
  }

  // Both wrap round.
  next() {
    this.visit(this.visits[countBelow(this.visits, this.player.count + 1)] ?? this.visits[0]);
  }

  previous() {
    this.visit(this.visits.at(countBelow(this.visits, this.player.count) - 1));
  }

  nth(number) {
    this.visit(this.visits[number - 1 - this.lines[this.index]?.earlier]);
  }

  visit(count) {
    if (count !== undefined) return this.player.go(count);
    const line = this.lines[this.index], held = this.visits.length;
    if (!line) return;
    const part = held ? `visits ${line.earlier + 1} to ${line.earlier + held}` : "none of them";
    const more = held < line.visits ? `, and this player holds ${part}.` : ".";
    this.player.answer.show({ text: `0x${line.address} has ${counted(line.visits, "visit")}${more}` });
    this.choose(this.index);
  }
}
