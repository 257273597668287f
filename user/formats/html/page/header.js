// The head of the page: what was measured, each event's total, and what to know before trusting it.
'use strict';

/** What samples cover, and the whole. @type {(measure: Measure) => [number, number]} */
const coverageOf = memoize(({rows, uncovered, inNoRow}) => {
  const sum = counts => counts.reduce((total, count) => total + Number(count), 0);
  return [sum(rows) - sum(uncovered), sum(rows) + Number(inNoRow)];
});

/** @param {Measure} measure */
function headline(measure) {
  return measure.unit === 'ns'
    ? formatTime(Number(measure.total) * measure.scale)
    : formatAmount(measure, exact(measure.total));
}

/** @param {Measure} measure */
function totalCard(measure) {
  const {twin, samples} = measure;
  const remarks = twin
    ? [`was ${headline(twin)}`, formatGrowth(Number(twin.total), Number(measure.total))]
    : [
        samples > 0 && countOf(samples, 'sample'),
        Number(measure.total) > 0 && `${formatShare(...coverageOf(measure))} in stacks`,
      ];
  const click = () => changeView({width: measureInRun(measure).id});
  return el(
    'li',
    {},
    el(
      'button',
      {type: 'button', 'data-measure': measure.id, click},
      el(
        'span',
        {class: 'event'},
        twin ? measure.name : measure.title,
        measure.chargedTo && el('span', {class: 'badge'}, 'approximate'),
      ),
      el('strong', {}, headline(measure)),
      el('span', {class: 'dim'}, remarks.filter(Boolean).join(' · ') || '\u00a0'),
    ),
  );
}

/** @param {EventData} event @param {number} index */
function absentCard(event, index) {
  const run = runOf(index) ? `${runOf(index)} ` : '';
  return (
    event.status !== 'counted' &&
    el(
      'li',
      {},
      el(
        'div',
        {class: 'absent'},
        el('span', {class: 'event'}, run + eventName(event)),
        el('strong', {}, event.status),
      ),
    )
  );
}

/** Sentences on the events whose numbers are estimates. */
function eventNotes() {
  const charged = distinctMeasures.filter(({chargedTo}) => chargedTo);
  const approximate = [...new Set(charged.map(({chargedTo}) => chargedTo))].map(leader => {
    const names = charged.filter(({chargedTo}) => chargedTo === leader).map(({name}) => name);
    return (
      `The stacks of ${names.join(', ')} are approximate: counts go to whatever ran at the ` +
      `next sample of ${leader}. Totals by ${rowNouns[0]} are not affected.`
    );
  });
  const multiplexed = measures
    .filter(({running}) => running < 1)
    .map(
      ({title, running}) =>
        `${title} ran ${formatTenths(Math.floor(1000 * running) / 10)}% of the time. ` +
        'Its values are scaled up, each row by its own times, so rows may not add up to the total.',
    );
  return [...approximate, ...multiplexed];
}

function showHeader() {
  const subject = data.subject || 'Profile';
  document.title = `${subject} – perftally`;
  byId('subject').textContent = byId('subject').title = subject;
  byId('facts').textContent = [
    data.isComparison && 'Comparison of two runs',
    data.beganMs > 0 &&
      new Date(data.beganMs).toLocaleString('en-GB', {dateStyle: 'medium', timeStyle: 'long'}),
    data.durationNs > 0 && `${formatTime(data.durationNs)} elapsed`,
    data.engine ? `${data.engine} engine` : 'from a file',
    countOf(stacks.count - 1, 'stack'),
    'perftally',
  ]
    .filter(Boolean)
    .join(' · ');
  fill(
    byId('totals'),
    ...distinctMeasures.filter(({weight}) => !weight).map(totalCard),
    ...data.events.map(absentCard),
  );
  fill(
    byId('notes'),
    ...data.warnings.map(text => el('li', {class: 'warning'}, text)),
    ...eventNotes().map(text => el('li', {}, text)),
  );
}

/** @param {Measure} width */
function markTotal(width) {
  for (const card of byId('totals').querySelectorAll('button'))
    card.setAttribute('aria-pressed', [width, width.twin].includes(measures[card.dataset.measure]));
}
