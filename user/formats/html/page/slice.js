// A Slice is the part of the profile in the filtered rows, summed by stack and by function.
'use strict';

/**
 * The rows that match every word: part of a name, a whole number, or `key:value`.
 * @param {string} text @returns {number[]}
 */
function matchingRows(text) {
  const tests = text
    .toLowerCase()
    .split(/\s+/)
    .filter(Boolean)
    .map(word => {
      const named = data.keys.find(key => word.startsWith(`${key.name}:`));
      const wanted = named ? word.slice(named.name.length + 1) : word;
      const keys = named ? [named] : data.keys;
      return row =>
        keys.some(({isText, values}) =>
          isText ? values[row].toLowerCase().includes(wanted) : String(values[row]) === wanted,
        );
    });
  const rows = [];
  for (let row = 0; row < data.rowCount; ++row) if (tests.every(test => test(row))) rows.push(row);
  return rows;
}

/** @template K, V @param {(key: K) => V} compute @returns {(key: K) => V} */
function memoize(compute) {
  const known = new Map();
  return key => {
    if (!known.has(key)) known.set(key, compute(key));
    return known.get(key);
  };
}

/** @param {Float64Array} values */
function sumOf(values) {
  return values.reduce((sum, value) => sum + value, 0);
}

class Slice {
  /** @param {?number[]} rows Null for the whole run, with what is in no row. */
  constructor(rows) {
    this.rows = rows;
    this.hasRow = new Uint8Array(data.rowCount).fill(rows ? 0 : 1);
    for (const row of rows ?? []) this.hasRow[row] = 1;
  }

  /** By stack. @type {(measure: Measure) => Float64Array} */
  values = memoize(measure => {
    const values = this.#byStack(measure.lineValues);
    values[UNATTRIBUTED] = measure.uncovered
      .map(Number)
      .reduce(
        (sum, count, row) => sum + this.hasRow[row] * count,
        this.rows ? 0 : Number(measure.inNoRow),
      );
    return values;
  });

  /** By stack. @type {(measure: Measure) => Float64Array} */
  samples = memoize(measure => {
    const leader = measures.find(
      ({event, run, weight}) =>
        event.name === measure.attributedTo && run === measure.run && !weight,
    );
    return this.#byStack((leader ?? measure).lineSamples);
  });

  /** @type {(measure: Measure) => number} */
  total = memoize(measure => sumOf(this.values(measure)));

  /** False if the event never got to count in these rows. @type {(measure: Measure) => boolean} */
  wasCounted = memoize(measure => this.rows?.some(row => measure.rows[row] !== null) ?? true);

  /** Like total(), with all its digits. @type {(measure: Measure) => number|bigint} */
  exactTotal = memoize(measure => {
    const total = this.total(measure);
    if (total <= Number.MAX_SAFE_INTEGER || measure.weight) return total;
    return measure.rows.reduce(
      (sum, count, row) => (this.hasRow[row] ? sum + BigInt(count ?? 0) : sum),
      BigInt(this.rows ? 0 : measure.inNoRow),
    );
  });

  /**
   * Adds up values() or samples(). A function that recurs in a stack counts once.
   * @type {(byStack: Float64Array) => {self: Float64Array, total: Float64Array}}
   */
  byFunction = memoize(byStack => {
    const {count, starts, frames} = stacks;
    const self = new Float64Array(functions.length);
    const total = new Float64Array(functions.length);
    const lastSeenIn = new Int32Array(functions.length).fill(-1);
    for (let stack = 0; stack < count; ++stack) {
      const value = byStack[stack];
      if (value === 0) continue;
      self[frameFunctions[frames[starts[stack + 1] - 1]]] += value;
      for (let at = starts[stack]; at < starts[stack + 1]; ++at) {
        const func = frameFunctions[frames[at]];
        if (lastSeenIn[func] !== stack) total[func] += value;
        lastSeenIn[func] = stack;
      }
    }
    return {self, total};
  });

  /** @param {Count[]} byLine */
  #byStack(byLine) {
    const sums = new Float64Array(stacks.count);
    const rows = data.lines.row;
    for (let line = 0; line < rows.length; ++line)
      if (this.hasRow[rows[line]]) sums[stacks.ofLine[line]] += Number(byLine[line]);
    return sums;
  }
}
