// The steps that tape.py packed, and the wave at any of them. A `count` is of steps from the first
// that the tape holds.

const EXEC = 126;

async function unpack(text) {
  const binary = atob(text), bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint32Array(await new Response(stream).arrayBuffer());
}

async function unpackAll(packed) {
  if (typeof packed === "string") return unpack(packed);
  const entries = Object.entries(packed).map(async ([name, part]) => [name, await unpackAll(part)]);
  return Object.fromEntries(await Promise.all(entries));
}

const upTo = (count) => Array.from({ length: count }, (_, index) => index);
const hasLane = (masks, row, lane) => Boolean((masks[2 * row + (lane >> 5)] >>> (lane & 31)) & 1);

// How many of some rising numbers are below a limit.
function countBelow(numbers, limit) {
  let low = 0, high = numbers.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (numbers[middle] < limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

// For each place, its last row ahead of a step, or -1.
function latestRows(steps, places, count, size) {
  const rows = new Int32Array(size).fill(-1);
  for (let row = 0, end = countBelow(steps, count); row < end; row++) rows[places[row]] = row;
  return rows;
}

class Tape {
  static async load(data) {
    return new Tape(data, await unpackAll(data.packed));
  }

  constructor(data, tables) {
    Object.assign(this, tables, { data, lanes: upTo(data.lanes), last: tables.path.length - 1 });
    this.addresses = new BigUint64Array(this.accesses.addresses.buffer);
    this.visits = data.lines.map(() => []);
    for (let count = 0; count <= this.last; count++) this.visits[this.form(count)?.line]?.push(count);
  }

  // The instruction that runs after `count` others. At the end of a wave it has only a `mode`.
  form(count) {
    return this.data.forms[this.path[count]];
  }

  // The dwords that a step accessed, in runs that follow one another in memory.
  accessesOf(step) {
    const { step: steps, name, size, lanes, values } = this.accesses, runs = [];
    for (let row = countBelow(steps, step); steps[row] === step; row++) {
      const ofLanes = (array) => array.subarray(row * this.lanes.length, (row + 1) * this.lanes.length);
      const addresses = ofLanes(this.addresses), about = this.data.accessNames[name[row]], run = runs.at(-1);
      const active = this.lanes.filter((lane) => hasLane(lanes, row, lane));
      const goesOn = run?.about === about && run.size % 4 === 0 && String(run.active) === String(active) &&
        active.every((lane) => addresses[lane] === run.addresses[lane] + BigInt(run.size));
      if (!goesOn) runs.push({ about, active, addresses, size: 0, dwords: [] });
      runs.at(-1).size += size[row];
      runs.at(-1).dwords.push(ofLanes(values));
    }
    return runs;
  }

  *ldsAccessesOf(step) {
    for (const { about, active, addresses, size, dwords } of this.accessesOf(step)) {
      if (about.space !== "lds") continue;
      for (const lane of active) {
        const byte = (at) => (dwords[at >> 2][lane] >>> (8 * (at & 3))) & 255;
        yield { kind: about.kind, address: Number(addresses[lane]), size, byte };
      }
    }
  }
}

// The wave after `count` steps. Each `...Writer` is the step that last wrote something, if any did.
class Moment {
  constructor(tape, count) {
    const { vectors, scalars, lds, first } = tape;
    Object.assign(this, { tape, count });
    this.vectorRows = latestRows(vectors.step, vectors.register, count, tape.data.vectorCount);
    this.scalarRows = latestRows(scalars.step, scalars.register, count, first.scalars.length);
    this.ldsRows = latestRows(lds.step, lds.word, count + 1, first.lds.length); // seen from its step on
  }

  vector(number, lane) {
    const { vectors, first, lanes } = this.tape, row = this.vectorRows[number];
    return row < 0 ? first.vectors[number * lanes.length + lane] : vectors.values[row * lanes.length + lane];
  }

  scalar(number) {
    return this.tape.scalars.value[this.scalarRows[number]] ?? this.tape.first.scalars[number];
  }

  ldsWord(word) {
    return this.tape.lds.value[this.ldsRows[word]] ?? this.tape.first.lds[word] ?? 0;
  }

  isActive(lane) {
    return Boolean((this.scalar(EXEC + (lane >> 5)) >>> (lane & 31)) & 1);
  }

  justWrote(number, lane) {
    const { step, lanes } = this.tape.vectors, row = this.vectorRows[number];
    return step[row] === this.count - 1 && hasLane(lanes, row, lane);
  }

  vectorWriter(numbers, lane) {
    const { step, register, lanes } = this.tape.vectors;
    return step.findLast((at, row) => at < this.count && numbers.includes(register[row]) && hasLane(lanes, row, lane));
  }

  scalarWriter(numbers) {
    return this.tape.scalars.step[Math.max(...numbers.map((number) => this.scalarRows[number]))];
  }

  modeWriter() {
    const { tape, count } = this, { mode } = tape.form(count);
    const step = tape.path.findLastIndex((_, at) => at < count && tape.form(at).mode !== mode);
    return step < 0 ? undefined : step;
  }

  // The step from which the latest change to some words was seen.
  ldsChange(words) {
    return this.tape.lds.step[Math.max(...words.map((word) => this.ldsRows[word] ?? -1))];
  }

  // Only this wave's writes are known, so one counts only while the words still hold what it gave.
  ldsWriter(words) {
    const { tape, count } = this, { step, name } = tape.accesses;
    const bytes = words.flatMap((word) => upTo(4).map((at) => 4 * word + at));
    const held = (at) => (this.ldsWord(at >> 2) >>> (8 * (at & 3))) & 255;
    const earliest = (this.ldsChange(words) ?? 0) - 1;
    for (let row = countBelow(step, count) - 1; step[row] >= earliest; row--) {
      const about = tape.data.accessNames[name[row]];
      if (about.space !== "lds" || about.kind === "load") continue;
      for (const { kind, address, size, byte } of tape.ldsAccessesOf(step[row])) {
        const reached = kind === "load" ? [] : bytes.filter((at) => address <= at && at < address + size);
        if (reached.length && (kind === "atomic" || reached.every((at) => byte(at - address) === held(at)))) return step[row];
      }
    }
    return undefined;
  }
}
