// Words as text. Each format gives exactly what `formatted` in registers.py gives.

const hex = (word) => word.toString(16).padStart(8, "0");
const isPair = (format) => format.endsWith("64");

const scratch = new DataView(new ArrayBuffer(8));
const single = (word) => (scratch.setUint32(0, word), scratch.getFloat32(0));
const pair = (low, high = 0) => (scratch.setUint32(0, high), scratch.setUint32(4, low), scratch);

function half(bits) {
  const exponent = (bits >> 10) & 31, fraction = bits & 1023, sign = bits & 0x8000 ? -1 : 1;
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? 1024 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - 25);
}

// The decimals of so many digits on each side of a size, the nearer first. A tie goes to the even
// one, where `toPrecision` would go up.
function decimalsAround(size, count) {
  const [mantissa, exponent] = size.toExponential(60).split("e"), digits = mantissa.replace(".", "");
  const below = Number(digits.slice(0, count)), rest = digits.slice(count);
  const tie = "5".padEnd(rest.length, "0"), isUp = rest > tie || (rest === tie && below % 2 === 1);
  return (isUp ? [below + 1, below] : [below, below + 1]).map((n) => Number(`${n}e${exponent - count + 1}`));
}

function shortest(size, readsBack) {
  for (let count = 1; count <= 9; count++) {
    const found = decimalsAround(size, count).find(readsBack);
    if (found !== undefined) return found;
  }
  return size;
}

// As Python writes a float. `shorten` chooses the digits, unless the value is small and whole.
function decimal(value, shorten) {
  if (Number.isNaN(value)) return "nan";
  const sign = value < 0 || Object.is(value, -0) ? "-" : "", size = Math.abs(value);
  if (size === Infinity) return `${sign}inf`;
  const short = Number.isInteger(size) && size < 1e9 ? size : shorten(size);
  if (short && (short < 1e-4 || short >= 1e16)) return sign + short.toExponential().replace(/(?<=e.)\d$/, "0$&");
  return `${sign}${short}${Number.isInteger(short) ? ".0" : ""}`;
}

function shortestHalf(bits) {
  const size = half(bits), [low, high] = [bits - 1, bits + 1].map((other) => (half(other) + size) / 2);
  return shortest(size, (x) => (bits % 2 ? low < x && x < high : low <= x && x <= high));
}

const FORMATS = {
  hex,
  u32: (word) => String(word),
  i32: (word) => String(word | 0),
  f16: (word) => decimal(half(word & 0xffff), () => shortestHalf(word & 0x7fff)),
  f16x2: (word) => `${FORMATS.f16(word)}, ${FORMATS.f16(word >>> 16)}`,
  bf16: (word) => decimal(single(word << 16), (size) => decimalsAround(size, 4)[0]),
  f32: (word) => decimal(single(word), (size) => shortest(size, (x) => Math.fround(x) === size)),
  u64: (low, high) => String(pair(low, high).getBigUint64(0)),
  i64: (low, high) => String(pair(low, high).getBigInt64(0)),
  f64: (low, high) => decimal(pair(low, high).getFloat64(0), (size) => size),
};
