// The panes of values: scalars, lanes, the latest access and LDS, and the answer about one value.
//
// An explanation has a `text`, and the `step` that the text leads up to, if there is one.

const marks = (flags) => Object.keys(flags).filter((name) => flags[name]).map((name) => `ws-${name}`).join(" ");
const bits = (words) => `0x${words.map(hex).reverse().join("")}`;
const laneLabel = (lane, isActive) => (isActive ? String(lane) : `(${lane})`);
const since = ({ start }) => `since ${start ? `step ${start}` : "the wave started"}`;

function written(subject, step, data) {
  if (step !== undefined) return { text: `${subject} was written at`, step };
  return { text: `${subject} has not been written ${since(data)}.` };
}

class Answer {
  constructor(player) {
    this.player = player;
    this.link = button("Go to that step", "", () => this.follow());
    this.before = element("span");
    this.after = element("span", "ws-instruction");
    this.node = Object.assign(element("div", "ws-answer", this.before, " ", this.link, " ", this.after), { role: "status" });
  }

  show({ text, step }) {
    const { tape, data, root } = this.player, hasStep = step !== undefined;
    if (!hasStep && this.link.matches(":focus")) root.focus({ preventScroll: true });
    this.step = step;
    this.before.textContent = text;
    Object.assign(this.link, { hidden: !hasStep, textContent: hasStep ? `step ${data.start + step}` : "" });
    this.after.textContent = hasStep ? `by ${tape.form(step).text}` : "";
  }

  follow() {
    if (this.step !== undefined) this.player.go(this.step);
  }
}

class Scalars {
  constructor(answer) {
    Object.assign(this, { answer, index: 0 });
    const move = (distance) => () => this.choose(this.index + distance);
    this.node = focusablePane("ws-scalars", "listbox", "Scalar registers", {
      ArrowLeft: move(-1),
      ArrowUp: move(-1),
      ArrowRight: move(1),
      ArrowDown: move(1),
      Home: move(-Infinity),
      End: move(Infinity),
      Enter: () => (this.choose(this.index), answer.follow()),
    });
    this.node.addEventListener("keyup", (event) => event.key === "Tab" && this.choose(this.index));
  }

  show(moment, format) {
    const { data } = moment.tape, { mode } = moment.tape.form(moment.count);
    const item = ({ name, numbers }, spell) => {
      const words = numbers.map((number) => moment.scalar(number));
      return { name, words, text: spell(words), writer: () => moment.scalarWriter(numbers) };
    };
    const isNewMode = moment.count > 0 && moment.tape.form(moment.count - 1).mode !== mode;
    this.data = data;
    this.items = [
      ...data.specials.map((place) => item(place, (words) => (place.name === "scc" ? String(words[0]) : bits(words).slice(2)))),
      { name: "mode", words: [mode], text: mode.toString(16), writer: () => moment.modeWriter() },
      ...data.scalars[isPair(format) ? "pairs" : "singles"].map((place) => item(place, (words) => FORMATS[format](...words))),
    ];
    this.node.replaceChildren(...this.items.map(({ name, text, writer }, index) => {
      const fresh = name === "mode" ? isNewMode : writer() === moment.count - 1;
      const node = element("span", "", `${name} `, element("span", marks({ fresh }), text));
      node.dataset.name = name;
      return Object.assign(node, { role: "option", onclick: () => this.choose(index) });
    }));
    placeCursor(this.node, this.node.children[this.index]);
    this.reveal(this.node.querySelector(".ws-fresh")?.parentNode);
  }

  reveal(item) {
    const { node } = this;
    if (item) node.scrollTop = clamp(node.scrollTop, item.offsetTop + item.offsetHeight - node.clientHeight, item.offsetTop);
  }

  choose(index) {
    this.index = clamp(index, 0, this.items.length - 1);
    const { name, words, writer } = this.items[this.index], item = this.node.children[this.index];
    placeCursor(this.node, item);
    this.reveal(item);
    this.answer.show(written(`${name} (${bits(words)})`, writer(), this.data));
  }
}

function showLanes(grid, moment, format) {
  const { data, lanes } = moment.tape;
  const isFresh = ({ numbers }, lane) => numbers.some((number) => moment.justWrote(number, lane));
  let places = data.vectors[isPair(format) ? "pairs" : "singles"];
  const fresh = places.filter((place) => lanes.some((lane) => isFresh(place, lane)));
  const first = places.indexOf(fresh[0]);
  // The halves of a dual instruction can write registers too far apart to be seen together.
  if (places.indexOf(fresh.at(-1)) - first >= grid.fit.columns) {
    places = places.filter((place) => !fresh.includes(place)).toSpliced(first, 0, ...fresh);
  }
  const words = (lane, column) => places[column].numbers.map((number) => moment.vector(number, lane));
  const sheet = {
    corner: "lane",
    rows: lanes.length,
    headings: places.map(({ name }) => name),
    label: (lane) => laneLabel(lane, moment.isActive(lane)),
    cell: (lane, column) => ({
      text: FORMATS[format](...words(lane, column)),
      marks: marks({ fresh: isFresh(places[column], lane), off: !moment.isActive(lane) }),
    }),
    explain: (lane, column) => written(
      `Lane ${lane} of ${places[column].name} (${bits(words(lane, column))})`,
      moment.vectorWriter(places[column].numbers, lane), data),
  };
  const freshLanes = lanes.filter((lane) => fresh.some((place) => isFresh(place, lane)));
  // While some of the lanes are in view, the rows stay where the reader has put them.
  const isSeen = freshLanes.some((lane) => lane >= grid.top && lane < grid.top + grid.fit.rows);
  grid.show(sheet, format, { rows: isSeen ? [] : freshLanes, columns: fresh.map((place) => places.indexOf(place)) });
}

// A line for each kind of access among some runs.
function describeAccesses(runs) {
  return [...Map.groupBy(runs, ({ about }) => about)].map(([{ space, kind }, own]) => {
    const lanes = new Set(own.flatMap(({ active }) => active));
    const ends = own.flatMap(({ active, addresses, size }) =>
      active.flatMap((lane) => [addresses[lane], addresses[lane] + BigInt(size - 1)]));
    const sorted = BigUint64Array.from(ends).sort(), [low, high] = [0, -1].map((at) => sorted.at(at).toString(16));
    return `${space} ${kind} by ${counted(lanes.size, "lane")}, within 0x${low} to 0x${high}`;
  });
}

function showAccess(grid, caption, moment, format) {
  const { tape, count } = moment, step = tape.accesses.step[countBelow(tape.accesses.step, count) - 1];
  const runs = step === undefined ? [] : tape.accessesOf(step), size = isPair(format) ? 2 : 1;
  const address = (run, lane, offset) => `0x${(run.addresses[lane] + BigInt(offset)).toString(16)}`;
  const heading = (run, offset) => {
    const bytes = run.size - offset; // a value narrower than the format is padded with zeros
    return `${run.about.kind}${offset ? ` +${offset}` : ""}${bytes < 4 * size ? `, ${counted(bytes, "byte")}` : ""}`;
  };
  const columns = runs.flatMap((run) => [
    { run, heading: `${run.about.space} address`, offset: 0 },
    ...upTo(Math.ceil(run.dwords.length / size)).map((at) => ({
      run,
      heading: heading(run, 4 * size * at),
      offset: 4 * size * at,
      words: (lane) => run.dwords.slice(size * at, size * (at + 1)).map((dword) => dword[lane]),
    })),
  ]);
  const lanes = tape.lanes.filter((lane) => runs.some(({ active }) => active.includes(lane)));
  const sheet = {
    corner: "lane",
    rows: lanes.length,
    headings: columns.map(({ heading }) => heading),
    label: (row) => String(lanes[row] ?? ""),
    cell(row, column) {
      const { run, words } = columns[column], lane = lanes[row];
      if (!run.active.includes(lane)) return { text: "", marks: "" };
      if (!words) return { text: address(run, lane, 0), marks: "" };
      const isNew = step === count - 1, isLoad = run.about.kind === "load";
      return { text: FORMATS[format](...words(lane)), marks: marks({ fresh: isNew && !isLoad, read: isNew && isLoad }) };
    },
    explain(row, column) {
      const { run, words, offset } = columns[column], lane = lanes[row], { space, kind } = run.about;
      if (!run.active.includes(lane)) return { text: `Lane ${lane} had no part in this ${space} ${kind}.` };
      const what = words ? ` of ${bits(words(lane))}` : "";
      return { text: `Lane ${lane}'s ${space} ${kind}${what}, at ${address(run, lane, offset)}, was made at`, step };
    },
  };
  caption.textContent = caption.title =
    runs.length ? `Step ${tape.data.start + step}: ${describeAccesses(runs).join("; ")}` : `No access ${since(tape.data)}`;
  grid.show(sheet, format);
}

const LDS_ROW = 8; // words

function showLds(grid, moment, format) {
  const { tape, count } = moment, size = isPair(format) ? 2 : 1, fresh = new Set(), read = new Set();
  for (const { kind, address, size: bytes } of tape.ldsAccessesOf(count - 1)) {
    for (let at = address; at < Math.min(address + bytes, tape.data.ldsSize); at++) (kind === "load" ? read : fresh).add(at >> 2);
  }
  const touched = [...fresh, ...read], changed = new Set(); // this wave's words come first into view
  for (let row = countBelow(tape.lds.step, count); tape.lds.step[row] === count; row++) changed.add(tape.lds.word[row]);
  const wordsAt = (row, column) => upTo(size).map((at) => row * LDS_ROW + column * size + at);
  const values = (words) => words.map((word) => moment.ldsWord(word));
  const sheet = {
    corner: "byte",
    rows: Math.ceil(tape.first.lds.length / LDS_ROW),
    headings: upTo(LDS_ROW / size).map((at) => `+0x${(4 * size * at).toString(16)}`),
    label: (row) => `0x${(4 * LDS_ROW * row).toString(16)}`,
    cell(row, column) {
      const words = wordsAt(row, column), isIn = (set) => words.some((word) => set.has(word));
      const text = words[0] < tape.first.lds.length ? FORMATS[format](...values(words)) : "";
      return { text, marks: marks({ fresh: isIn(fresh), others: isIn(changed) && !isIn(fresh), read: isIn(read) }) };
    },
    explain(row, column) {
      const words = wordsAt(row, column), place = `LDS at 0x${(4 * words[0]).toString(16)}`;
      if (words[0] >= tape.first.lds.length) return { text: `${place} is past the end.` };
      const subject = `${place} (${bits(values(words))})`, step = moment.ldsWriter(words), change = moment.ldsChange(words);
      if (step !== undefined || change === undefined) return written(subject, step, tape.data);
      return { text: `${subject} was written by another wave, and is seen from step ${tape.data.start + change}.` };
    },
  };
  const words = Uint32Array.from(touched.length ? touched : changed).sort();
  grid.show(sheet, format, {
    rows: words.map((word) => word / LDS_ROW),
    columns: words.subarray(0, 1).map((word) => (word % LDS_ROW) / size),
  });
}
