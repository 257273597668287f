// Describes and decodes the JSON that formats/html/html.cpp embeds in the page.
//
// Each row of a multiplexed event is scaled by its own times, so the root frame, which is their
// sum, can exceed the total in the header. A frame's count from 2^53 on is rounded, and marked so.
'use strict';

/**
 * @typedef {number|string} Count A string of digits from 2^53 on.
 * @typedef {{count: number, sum: number, min: number, max: number,
 *     buckets: [index: number, count: number][]}} Histogram
 * @typedef {'user'|'kernel'|'jit'|'unnamed'|'unattributed'} Kind
 *
 * @typedef {object} WeightData One field of an event's weights.
 * @property {string} field
 * @property {Histogram} all
 * @property {[name: string, Histogram][]} levels
 * @property {[row: number, Histogram][]} rows
 * @property {Count[]} sums By line.
 * @property {Count[]} counts By line.
 *
 * @typedef {object} EventData An event that was not counted has no fields after `status`.
 * @property {string} name
 * @property {boolean} userOnly
 * @property {string} status
 * @property {string} unit
 * @property {number} scale
 * @property {?string} attributedTo
 * @property {number} running Its running time divided by its enabled time.
 * @property {Count} total
 * @property {number} samples
 * @property {Count} inNoRow
 * @property {(?Count)[]} rows Null where it was not counted.
 * @property {Count[]} uncovered By row: what no sample covers.
 * @property {Count[]} lineValues
 * @property {Count[]} lineSamples
 * @property {WeightData[]} weights
 *
 * @typedef {object} PageData
 * @property {string} subject
 * @property {number} beganMs
 * @property {number} durationNs
 * @property {?string} engine Null if the counts come from a file.
 * @property {boolean} isComparison
 * @property {number} firstEvent
 * @property {string[]} warnings
 * @property {number} bucketsPerOctave
 * @property {number} rowCount
 * @property {{name: string, isText: boolean, values: any[]}[]} keys
 * @property {{kind: Kind, name: string, path: string}[]} modules
 * @property {[name: string, module: number, hasSymbol: number][]} functions
 * @property {[func: number, label?: string][]} frames
 * @property {{up: number[], frame: number[]}} nodes A tree: `up` is how far back the caller is.
 * @property {{row: number[], node: number[]}} lines A line is one stack in one row.
 * @property {EventData[]} events
 *
 * @typedef {object} MeasureParts
 * @property {number} id Its index in `measures`.
 * @property {EventData} event
 * @property {string} title Its name, and its run in a comparison.
 * @property {'old'|'new'} [run]
 * @property {Measure} [counterpart] The same measure in the other run of a comparison.
 * @property {WeightData} [weight] Set if it is a sum of weights.
 *
 * @typedef {EventData & MeasureParts} Measure An event, or a field of its weights.
 */

/** @type {PageData} */
const data = JSON.parse(byId('data').textContent);
byId('data').remove();

/** The index of the frame, function and stack that stand for what no sample covers. */
const UNATTRIBUTED = 0;

const functions = data.functions.map(([name, index, hasSymbol]) => {
  const module = data.modules[index];
  /** @type {Kind} */
  const kind = hasSymbol || module.kind !== 'user' ? module.kind : 'unnamed';
  return {name, module, kind};
});
const frameFunctions = Int32Array.from(data.frames, ([func]) => func);
const frameLabels = data.frames.map(([func, label]) => label ?? functions[func].name);

/** @param {number} frame */
function functionOf(frame) {
  return functions[frameFunctions[frame]];
}

/** Stack `s` has `frames` from `starts[s]` up to `starts[s + 1]`, outermost first. */
function flattenStacks() {
  const {up, frame} = data.nodes;
  const depths = new Int32Array(up.length);
  for (let node = 1; node < up.length; ++node) depths[node] = depths[node - up[node]] + 1;

  const stackOfNode = new Int32Array(up.length);
  const leaves = [0];
  const starts = [0, 1];
  const ofLine = Int32Array.from(data.lines.node, node => {
    if (stackOfNode[node] === 0) {
      stackOfNode[node] = leaves.push(node) - 1;
      starts.push(starts.at(-1) + depths[node]);
    }
    return stackOfNode[node];
  });

  const frames = new Int32Array(starts.at(-1));
  leaves.forEach((leaf, stack) => {
    let at = starts[stack + 1];
    for (let node = leaf; node > 0; node -= up[node]) frames[--at] = frame[node];
  });
  return {count: leaves.length, starts: Int32Array.from(starts), frames, ofLine};
}

const stacks = flattenStacks();

/** @param {Count} count @returns {number|bigint} */
function exact(count) {
  return typeof count === 'string' ? BigInt(count) : count;
}

/**
 * Presents a sum of weights as an event, so that it can set the width of frames.
 * @param {EventData} event
 * @param {WeightData} weight
 */
function weightAsEvent(event, weight) {
  const covered = new Array(data.rowCount).fill(0);
  data.lines.row.forEach((row, line) => (covered[row] += Number(weight.sums[line])));
  const rows = covered.slice();
  for (const [row, {sum}] of weight.rows) rows[row] = Math.max(rows[row], sum);
  return {
    ...event,
    name: `${weight.field} of ${event.name}`,
    unit: '',
    scale: 1,
    attributedTo: null,
    running: 1,
    total: weight.all.sum,
    samples: weight.all.count,
    rows,
    weight,
    inNoRow: Math.max(
      0,
      rows.reduce((rest, sum) => rest - sum, weight.all.sum),
    ),
    uncovered: rows.map((sum, row) => sum - covered[row]),
    lineValues: weight.sums,
    lineSamples: weight.counts,
  };
}

/** In a comparison, old and new events alternate. @param {number} index Of an event. */
function runOf(index) {
  if (!data.isComparison) return undefined;
  return index % 2 === 0 ? 'old' : 'new';
}

/** @param {EventData} event */
function eventName(event) {
  return event.name + (event.userOnly ? ':u' : '');
}

/** @returns {Measure[]} */
function listMeasures() {
  const list = [];
  data.events.forEach((event, index) => {
    if (event.status !== 'counted') return;
    const run = runOf(index);
    const own = {...event, name: eventName(event)};
    for (const part of [own, ...event.weights.map(weight => weightAsEvent(event, weight))]) {
      const title = run ? `${run} ${part.name}` : part.name;
      /** @type {Measure} */
      const measure = {...part, id: list.length, event, run, title};
      if (run === 'new')
        measure.counterpart = list.find(
          old =>
            old.event === data.events[index - 1] && old.weight?.field === measure.weight?.field,
        );
      if (measure.counterpart) measure.counterpart.counterpart = measure;
      list.push(measure);
    }
  });
  return list;
}

const measures = listMeasures();
/** The measures, without the old run's where the new run has the same. */
const distinctMeasures = measures.filter(({counterpart, run}) => !(counterpart && run === 'old'));

/** The measure must have a counterpart. @param {Measure} measure @returns {[Measure, Measure]} */
function oldAndNew(measure) {
  return measure.run === 'old' ? [measure, measure.counterpart] : [measure.counterpart, measure];
}

/** The singular and plural noun for a row. @returns {[string, string]} */
function chooseRowNouns() {
  switch (data.keys.map(key => key.name).join()) {
    case 'pid,tid,comm':
      return ['thread', 'threads'];
    case 'pid,comm':
      return ['process', 'processes'];
    case 'comm':
      return ['command', 'commands'];
    case 'cgroup':
      return ['cgroup', 'cgroups'];
    case 'cpu':
      return ['CPU', 'CPUs'];
    case 'socket':
      return ['socket', 'sockets'];
    case 'socket,die':
      return ['die', 'dies'];
    case 'socket,die,core':
      return ['core', 'cores'];
    case 'node':
      return ['node', 'nodes'];
    case 'mem':
      return ['memory level', 'memory levels'];
    default:
      return ['row', 'rows'];
  }
}

const rowNouns = chooseRowNouns();
/** The keys in display order: names before numbers. */
const rowKeys = data.keys.slice().sort((a, b) => Number(b.isText) - Number(a.isText));

/** @param {number} row */
function rowLabel(row) {
  return rowKeys.map(key => (key.isText ? '' : `${key.name} `) + key.values[row]).join(' · ');
}
