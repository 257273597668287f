// The table of functions, and the table of the report's rows.
'use strict';

/** @param {string} title @param {Measure} measure */
function withUnit(title, measure) {
  return unitOf(measure) ? `${title} (${unitOf(measure)})` : title;
}

/**
 * A width that fits the title, and any value of the measure.
 * @param {string} title
 * @param {Measure} measure
 */
function columnWidth(title, measure) {
  const digits = [measure, measure.counterpart ?? measure].map(
    run => formatNumber(run, exact(run.total)).length,
  );
  return Math.max(Math.min(Math.ceil(title.length * 0.85) + 2, 26), ...digits);
}

/** @param {string} name @param {Measure} measure @param {Float64Array} values @returns {Column} */
function amountColumn(name, measure, values) {
  const title = withUnit(name, measure);
  return {
    title,
    width: columnWidth(title, measure),
    key: item => values[item],
    cell: item => formatNumber(measure, values[item]),
  };
}

/** @param {(item: number) => number} part @param {number} whole @returns {Column} */
function shareColumn(part, whole) {
  return {
    title: '%',
    width: 12,
    cell: item => formatShare(part(item), whole),
    bar: item => part(item) / whole,
  };
}

/** @param {Scene} scene @returns {Column[]} */
function plainFunctionColumns({slice, width, values}) {
  const {self, total} = slice.byFunction(values);
  const columns = [
    amountColumn('Self', width, self),
    shareColumn(func => self[func], slice.total(width)),
    amountColumn('Total', width, total),
    shareColumn(func => total[func], slice.total(width)),
  ];
  const weighted = width.weight
    ? width
    : measures.find(({event, weight}) => weight && event === width.event);
  if (!weighted) return columns;
  const sums = slice.byFunction(slice.values(weighted)).self;
  const counts = slice.byFunction(slice.samples(weighted)).self;
  return [
    ...columns,
    {
      title: `Mean ${weighted.weight.field}`,
      width: 12,
      key: func => (counts[func] > 0 ? sums[func] / counts[func] : -1),
      cell: func => counts[func] > 0 && formatTenths(sums[func] / counts[func]),
    },
  ];
}

/** @param {Scene} scene @returns {Column[]} */
function comparedFunctionColumns({slice, width}) {
  const [before, after] = oldAndNew(width).map(run => slice.byFunction(slice.values(run)));
  return ['self', 'total'].flatMap(part => [
    amountColumn(`Old ${part}`, width, before[part]),
    amountColumn(`New ${part}`, width, after[part]),
    {
      title: `Change of ${part}`,
      width: columnWidth(`Change of ${part}`, width) + 1,
      key: func => Math.abs(after[part][func] - before[part][func]),
      cell: func => changeText(width, before[part][func], after[part][func]),
    },
  ]);
}

const functionList = new List(byId('functions'), 'Top functions', func => {
  const isSearched = view.func === func;
  changeView({func: isSearched ? -1 : func, search: ''});
});

/** A typed search narrows the table; a click on a line only marks it. @param {Scene} scene */
function showFunctions(scene) {
  const {slice, width, search} = scene;
  const runs = [width, width.counterpart ?? width];
  const totals = runs.map(run => slice.byFunction(slice.values(run)).total);
  const narrows = search !== null && view.func < 0;
  const items = [...functions.keys()].filter(
    func => totals.some(total => total[func] > 0) && (!narrows || search.functions[func]),
  );
  const numbers = width.counterpart ? comparedFunctionColumns(scene) : plainFunctionColumns(scene);
  functionList.show({
    items,
    columns: [
      {
        title: 'Function',
        isText: true,
        key: func => functions[func].name,
        cell: func => functions[func].name,
      },
      {
        title: 'Binary',
        isText: true,
        width: 14,
        key: func => functions[func].module.name,
        cell: func => el('span', {class: 'dim'}, functions[func].module.name),
      },
      ...numbers,
    ],
    sortedBy: numbers[width.counterpart ? 2 : 0].title,
    isChosen: func => func === view.func,
  });
  const count = items.length - (items[0] === UNATTRIBUTED ? 1 : 0);
  byId('functions-note').textContent =
    `${countOf(count, narrows ? 'matching function' : 'function')}` +
    ` · ${width.name}${width.attributedTo ? ' (approximate)' : ''}`;
}

const rowList = new List(byId('rows'), rowNouns[1], (row, adds) => {
  const others = view.rows.filter(other => other !== row);
  const wasPicked = others.length < view.rows.length;
  if (adds) changeView({rows: wasPicked ? others : [...others, row]});
  else changeView({rows: wasPicked && others.length === 0 ? [] : [row]});
});

/** @param {PageData['keys'][number]} key @returns {Column} */
function keyColumn({name, isText, values}) {
  const titles = new Map([
    ['comm', 'Command'],
    ['mem', 'Memory'],
  ]);
  return {
    title: titles.get(name) ?? name.toUpperCase(),
    isText,
    width: isText ? undefined : 7,
    key: row => values[row],
    cell: row => String(values[row]),
  };
}

/** @param {Measure} measure @returns {Column} */
function rowValueColumn(measure) {
  const title = withUnit(measure.title, measure);
  const {rows} = measure;
  return {
    title,
    width: columnWidth(title, measure),
    key: row => exact(rows[row] ?? -1),
    cell: row =>
      rows[row] === null
        ? el('span', {class: 'dim', title: 'not counted'}, '–')
        : formatNumber(measure, exact(rows[row])),
  };
}

/** @param {Scene} scene */
function showRows({width}) {
  const whole = row => Number(width.rows[row]);
  const covered = row => whole(row) - Number(width.uncovered[row]);
  const keys = rowKeys.map(keyColumn);
  if (!keys.some(({isText}) => isText)) keys.push({title: '', cell: () => ''});
  const listed = [width, ...measures.filter(measure => measure !== width && !measure.weight)];
  const [first, ...others] = listed.map(rowValueColumn);
  const total = Number(width.total);
  const sampled = {
    title: 'Sampled',
    width: 9,
    key: row => (whole(row) > 0 ? covered(row) / whole(row) : -1),
    cell: row => formatShare(covered(row), whole(row)),
  };
  const sums = (title, part, coverage) => {
    const [own, ...rest] = listed.map(measure => formatNumber(measure, exact(measure[part])));
    return [
      title,
      ...keys.slice(1).map(() => ''),
      own,
      formatShare(Number(width[part]), total),
      coverage,
      ...rest,
    ];
  };
  const items = matchingRows(view.filter);
  const picked = new Set(view.rows);
  rowList.show({
    items,
    columns: [...keys, first, shareColumn(whole, total), sampled, ...others],
    sortedBy: first.title,
    isChosen: row => picked.has(row),
    footer: [
      listed.some(({inNoRow}) => Number(inNoRow) > 0) && sums('In no row', 'inNoRow', ''),
      sums('Total', 'total', formatShare(...coverageOf(width))),
    ].filter(Boolean),
  });
  byId('rows-title').textContent = rowNouns[1][0].toUpperCase() + rowNouns[1].slice(1);
  byId('rows-note').textContent =
    (items.length < data.rowCount ? `${formatWhole(items.length)} of ` : '') +
    `${countOf(data.rowCount, ...rowNouns)} · click one to filter`;
}
