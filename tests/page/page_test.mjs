// Uses the pages of make_pages.cpp as a person would. run.sh sets PAGES and PERFTALLY.
import assert from 'node:assert/strict';
import test from 'node:test';

import {Browser} from './browser.mjs';

const {PAGES} = process.env;
const browser = await Browser.start(`${PAGES}/chromium`);
const cases = [];

/** A test of one page, which must also cause no error, dialog or request. */
function onPage(page, name, body, options = {}) {
  cases.push([name, async () => {
    await browser.open(`${PAGES}/${page}.html`, options);
    await body();
    assert.deepEqual(browser.incidents.splice(0), []);
  }]);
}

/** The point of the graph at that depth, and that share of its width. */
function spot(depth, share) {
  return browser.run((depth, share) => {
    const graph = document.getElementById('graph');
    graph.scrollIntoView({block: 'nearest'});
    const {x, y} = graph.getBoundingClientRect();
    return {x: x + share * graph.clientWidth, y: y + 20 * depth + 10 - graph.scrollTop};
  }, depth, share);
}

async function nameAt(depth, share) {
  await browser.mouse('mouseMoved', await spot(depth, share));
  return browser.text('#tooltip .name');
}

/** Above the text. @returns {Promise<{red: number, green: number, blue: number}>} */
function colourAt(depth, share) {
  return browser.run((depth, share) => {
    const canvas = document.getElementById('canvas');
    // Chromium warns of reading the page's own canvas often.
    const copy = new OffscreenCanvas(1, 1).getContext('2d');
    copy.drawImage(canvas, -Math.round(share * canvas.width), -(20 * depth + 2) * devicePixelRatio);
    const [red, green, blue] = copy.getImageData(0, 0, 1, 1).data;
    return {red, green, blue};
  }, depth, share);
}

const isWarm = ({red, blue}) => red > blue + 80;
const isBlue = ({red, blue}) => blue > red + 80;
const isGrey = ({red, green, blue}) => Math.max(red, green, blue) - Math.min(red, green, blue) < 16;
const selected = () => browser.text('#detail .name');
const crumbs = () => browser.run(() => [...document.querySelectorAll('#crumbs button')].map(e => e.title));
const lineOf = async (table, first) => (await browser.cells(table)).find(([cell]) => cell === first);

onPage('shop', 'the header has totals, losses and caveats', async () => {
  const text = await browser.text('header');
  for (const part of [
    './shop --orders 1000', 'Nov 2023', '2.50 s elapsed', 'inherit engine',
    'cpu-clock 1.00 s 850 samples · 85.0% in stacks', 'instructions 755,000,000', '2.50 Joules',
    'branches not counted', '3 threads', '--max-threads', 'page-faults are approximate',
  ]) assert.ok(text.includes(part), `${part} is not in ${text}`);
});

onPage('shop', 'frames are as wide as their counts, and the root is the total', async () => {
  const edges = [[0.19, 'chase'], [0.21, 'load'], [0.29, 'load'], [0.31, 'multiply'],
                 [0.59, 'multiply'], [0.61, 'walk'], [0.80, 'walk'], [0.84, 'yawn'], [0.86, '']];
  for (const [share, name] of edges) assert.equal(await nameAt(2, share), name);
  assert.equal(await nameAt(1, 0.86), '[unattributed]');
  assert.match(await browser.text('#tooltip'), /covered by no sample.*cpu-clock 150\.00 ms 15\.0%/);
  assert.equal(await nameAt(2, 0.7), 'walk');
  assert.match(await browser.text('#tooltip'),
               /\/opt\/shop\/bin\/shop.*cpu-clock 210\.00 ms 21\.0% 60\.00 ms 6\.0% 210 cycles 150,000,000/);
  assert.match(await browser.text('#detail'), /^all .*cpu-clock 1,000\.00 ms 100\.0%/);
});

onPage('shop', 'a click zooms; breadcrumbs, Back, Escape and links lead elsewhere', async () => {
  await browser.clickAt(await spot(2, 0.25));
  assert.deepEqual(await crumbs(), ['all', 'main', 'load']);
  assert.equal(await nameAt(3, 0.9), 'sys_read');
  const hash = await browser.run(() => location.hash);

  await browser.click('#crumbs button', 'main');
  assert.equal(await nameAt(2, 0.99), 'yawn');
  await browser.run(() => new Promise(resolve => {
    addEventListener('popstate', () => resolve());
    history.back();
  }));
  assert.deepEqual(await crumbs(), ['all', 'main', 'load']);
  await browser.press('Escape');
  assert.deepEqual(await crumbs(), ['all']);

  await browser.open(`${PAGES}/shop.html`, {hash});
  assert.deepEqual(await crumbs(), ['all', 'main', 'load']);
});

onPage('shop', 'an address that does not fit is ignored', async () => {
  assert.equal(await nameAt(2, 0.1), 'chase');
}, {hash: '#width=99&colour=__proto__&zoom=7.x.-1.999&func=1e3&rows=77&over=%'});

onPage('shop', 'search counts each stack once, and steps through matches', async () => {
  await browser.press('/', ...'WALK');
  assert.equal(await browser.text('#matched'), 'No match');
  await browser.press('Escape', '/', ...'walk|sys_');
  assert.equal(await browser.text('#matched'), 'No match');
  await browser.click('#regex');
  assert.equal(await browser.text('#matched'), '30.8% matched, 308.00 ms');
  assert.notDeepEqual(await colourAt(2, 0.7), await colourAt(2, 0.5));
  assert.deepEqual(await colourAt(2, 0.7), await colourAt(3, 0.25));
  for (const [key, name] of [['n', 'walk'], ['n', 'sys_read'], ['n', 'walk'], ['N', 'sys_read']]) {
    await browser.press(key);
    assert.equal(await selected(), name);
  }
  assert.match(await browser.text('#matched'), /^2 of 2 /);
  await browser.press('/', '(');
  assert.equal(await browser.text('#matched'), 'Not a valid regular expression');
});

onPage('shop', 'the functions table counts recursion once, and a click searches', async () => {
  assert.deepEqual((await browser.cells('#functions tbody')).map(([name]) => name),
                   ['multiply', 'sys_read', 'chase', '[unattributed]', 'walk', 'yawn', 'load', 'main']);
  assert.deepEqual(await lineOf('#functions', 'walk'), ['walk', 'shop', '60.00', '6.0%', '210.00', '21.0%']);
  await browser.click('#functions td', 'sys_read');
  assert.equal(await browser.text('#matched'), '24.8% matched, 248.00 ms');
});

onPage('shop', 'another event sets the width', async () => {
  await browser.click('#totals button', 'page-faults');
  assert.equal(await nameAt(2, 0.89), 'load');
  assert.equal(await nameAt(2, 0.91), 'multiply');
  assert.deepEqual(await lineOf('#functions', 'sys_read'), ['sys_read', '[kernel]', '900', '90.0%', '900', '90.0%']);
  await browser.press('e');
  assert.match(await browser.text('#empty'), /No samples of energy/);
  assert.equal(await nameAt(1, 0.5), '[unattributed]');
});

onPage('shop-faults', 'the page opens with the event that was asked for', async () => {
  assert.equal(await nameAt(2, 0.5), 'load');
});

onPage('shop', 'the table of threads is exact, sorts and filters', async () => {
  assert.deepEqual((await browser.cells('#rows')).map(line => line.slice(0, 7).join('|')), [
    'Command|PID|TID|cpu-clock (ms)|%|Sampled|cycles',
    'worker|100|101|400.00|40.0%|75.0%|100,000,000',
    'shop|100|100|300.00|30.0%|100.0%|502,000,000',
    'worker|100|102|250.00|25.0%|100.0%|153,000,000',
    'In no row|||50.00|5.0%||0',
    'Total|||1,000.00|100.0%|85.0%|755,000,000',
  ]);
  await browser.click('#rows th button', 'TID');
  assert.deepEqual((await browser.cells('#rows tbody')).map(line => line[2]), ['102', '101', '100']);
  await browser.click('#rows tbody td', '101');
  assert.deepEqual((await browser.cells('#functions tbody')).map(line => line.slice(0, 4)), [
    ['multiply', 'shop', '300.00', '75.0%'], ['[unattributed]', '', '100.00', '25.0%'],
    ['main', 'shop', '0.00', '0.0%'],
  ]);
  await browser.click('#rows tbody td', '102', {ctrl: true});
  assert.match(await browser.text('#detail'), /2 threads.*cpu-clock 650\.00 ms/);
  await browser.click('#clear-filter');
  assert.match(await browser.text('#detail'), /cpu-clock 1,000\.00 ms/);
});

onPage('shop', 'the filter takes names, keys and single threads', async () => {
  for (const [keys, total] of [[[...'work'], '650'], [[...'tid:100'], '300'], [[...'work', 'ArrowDown'], '400']]) {
    await browser.press('t', ...keys, 'Enter');
    assert.match(await browser.text('#detail'), new RegExp(`cpu-clock ${total}\\.00 ms 100`));
  }
  await browser.press('t', ...'10', 'Enter');
  assert.equal(await browser.text('#empty'), 'No thread matches the filter.');
  await browser.press('Escape');
  assert.equal(await nameAt(2, 0.1), 'chase');
});

onPage('shop', 'the inverted view shows who calls a leaf', async () => {
  await browser.click('#invert');
  assert.equal(await nameAt(1, 0.6), 'sys_read');
  await browser.clickAt(await spot(1, 0.6));
  assert.equal(await nameAt(2, 0.38), 'load');
  assert.equal(await nameAt(2, 0.41), 'walk');
  assert.equal(await nameAt(5, 0.41), 'main');
});

for (const theme of ['light', 'dark']) {
  onPage('shop', `colours tell kinds, then instructions per cycle (${theme})`, async () => {
    assert.ok(isWarm(await colourAt(2, 0.1)) && isBlue(await colourAt(3, 0.25)));
    await browser.press('c', 'c');
    assert.match(await browser.text('#legend'), /^instructions per cycles.* 1 in all stacks/);
    assert.ok(isBlue(await colourAt(2, 0.1)) && isWarm(await colourAt(2, 0.5)));
    assert.ok(isGrey(await colourAt(2, 0.83)));
    for (const [share, ratio] of [[0.1, '0.25'], [0.5, '4'], [0.83, 'too few samples to judge']]) {
      await nameAt(2, share);
      assert.equal(await browser.text('#tooltip .ratio'), `instructions per cycles: ${ratio}`);
    }
  }, {theme, scale: theme === 'dark' ? 2 : 1});
}

onPage('shop', 'the keyboard reaches frames, tables and help', async () => {
  await browser.press('g', 'ArrowDown', 'ArrowDown');
  assert.match(await browser.text('#announcer'), /^multiply, .*300\.00 ms of cpu-clock, 30\.0%/);
  await browser.press('ArrowLeft', 'ArrowDown', 'ArrowRight', 'ArrowUp', 'Enter');
  assert.deepEqual(await crumbs(), ['all', 'main', 'walk']);
  await browser.press('Backspace');
  assert.deepEqual(await crumbs(), ['all', 'main']);
  await browser.press('?');
  assert.match(await browser.text('#help'), /Zoom to the frame/);
  await browser.press('Escape');
  assert.equal(await browser.text('#help'), '');
  assert.deepEqual(await crumbs(), ['all', 'main']);
  await browser.press('Tab', 'ArrowDown', 'ArrowDown', 'Enter');
  assert.equal(await browser.text('#matched'), '20.0% matched, 200.00 ms');
});

onPage('shop', 'a narrow window does not scroll sideways', async () => {
  assert.ok(await browser.run(() => document.documentElement.scrollWidth <= innerWidth));
  assert.equal(await nameAt(2, 0.5), 'multiply');
}, {width: 360});

onPage('hostile', 'names stay text', async () => {
  const names = [
    '</script><script>alert(1)</script>', '<!--<script>', '<img src=x onerror=alert(2)>',
    '"\'`${alert(3)};\\', 'a\\x0ab\\u2028c', 'bad\ufffd\ufffd', '__proto__', 'constructor',
    '$&$1@DATA@', '&lt;(', '日本語🔥',
  ];
  assert.deepEqual((await browser.cells('#functions tbody')).map(([name]) => name), names);
  assert.equal((await browser.cells('#rows tbody'))[0][0], '<img src=x>\\x0a\ufffd');
  assert.equal(await browser.text('h1'), '</title><img src=x onerror=alert(5)>');
  const seen = [];
  for (let index = 0; index < names.length; ++index) {
    await browser.clickAt(await spot(1, (index + 0.5) / names.length));
    seen.push(await selected());
    await browser.press('Escape');
  }
  assert.deepEqual(seen, names.slice().sort());
  await browser.press('c', 'c', 't', 'ArrowDown', 'Enter', '/', ...'$&');
  assert.equal(await browser.text('#matched'), '8.8% matched, 92 <b>');
  assert.equal(await browser.run(() => document.querySelectorAll('img, [onload], [onerror]').length), 0);
});

onPage('huge-counts', 'counts beyond 2^53 are exact, or say that they are not', async () => {
  assert.deepEqual((await browser.cells('#rows')).slice(1).map(line => line[3]),
                   ['9,007,199,254,740,993', '9,007,199,254,740,992', '18,014,398,509,481,985']);
  assert.match(await browser.text('#totals'), /18,014,398,509,481,985/);
  assert.match(await browser.text('#detail'), /18,014,398,509,481,985/);
  assert.equal((await lineOf('#functions', 'f'))[2], '≈1.80143985e+16');
});

onPage('lines-by-cpu', 'lines and inlined functions are frames, and rows follow the keys', async () => {
  assert.equal(await nameAt(2, 0.49), 'helper (a.c:3)');
  assert.match(await browser.text('#tooltip'), /cycles 50 50\.0%/);
  assert.equal(await nameAt(1, 0.6), 'outer (a.c:20)');
  assert.equal(await nameAt(1, 0.9), 'shop+0x1a2b');
  assert.deepEqual(await lineOf('#functions', 'outer'), ['outer', 'shop', '25', '25.0%', '75', '75.0%']);
  await browser.press('t', '1', 'Enter');
  assert.match(await browser.text('#detail'), /1 CPU .*cycles 50 /);
});

onPage('weights', 'weights have histograms, means and a width', async () => {
  const lines = async () => (await browser.cells('[aria-label="weight of mem-loads"]')).slice(1)
      .map(line => line.join(' ').trim());
  assert.deepEqual(await lines(), [
    'All 1,000 100.0% 5 34.5 5 392 400', 'RAM 100 87.0% 200 300.0 211 392 400', 'L1 900 13.0% 5 5.0 5 5 5',
  ]);
  assert.match(await browser.text('#weights'), /ins_lat of mem-loads/);
  assert.equal((await lineOf('#functions', 'chase')).at(-1), '300.0');
  assert.equal(await nameAt(2, 0.5), 'scan');
  await browser.press('e', 'c', 'c', 'c');
  assert.equal(await nameAt(2, 0.86), 'chase');
  assert.match(await browser.text('#tooltip'), /mean weight of mem-loads: 300 .* 30,000 87\.0%/);
  await browser.click('#rows tbody td', 'far');
  assert.deepEqual(await lines(), ['1 thread 100 100.0% 200 300.0 211 392 400']);
});

onPage('comparison', 'a comparison shows old, new and change', async () => {
  assert.equal(await nameAt(2, 0.79), 'grew');
  assert.match(await browser.text('#tooltip'), /cpu-clock total 100\.00 ms 400\.00 ms \+300\.00 \+300\.0%/);
  assert.ok(isWarm(await colourAt(2, 0.5)) && isBlue(await colourAt(2, 0.9)));
  assert.deepEqual((await browser.cells('#functions tbody')).map(line => line.slice(0, 5).join(' ')), [
    'grew shop 100.00 400.00 +300.00', 'gone shop 200.00 0.00 −200.00',
    'shrank shop 200.00 100.00 −100.00', 'main shop 0.00 0.00 0.00',
  ]);
  await browser.click('#old-run');
  assert.equal(await nameAt(2, 0.39), 'gone');
  assert.ok(isBlue(await colourAt(2, 0.2)));
  await browser.press('e');
  assert.equal(await nameAt(2, 0.49), 'gone');
});

onPage('deep', 'a stack of 20,000 frames works', async () => {
  await browser.press('/', ...'bot', 'Enter');
  assert.match(await browser.text('#announcer'), /^bottom, .*depth 20001/);
  assert.equal(await nameAt(20001, 0.5), 'bottom');
  await browser.press('Escape', 'i');
  assert.equal(await nameAt(1, 0.5), 'bottom');
});

onPage('unsampled', 'a profile without samples says so', async () => {
  assert.match(await browser.text('#empty'), /^No samples of cycles/);
  assert.equal(await nameAt(1, 0.5), '[unattributed]');
});

onPage('uncounted', 'a profile without counts says so', async () => {
  assert.equal(await browser.text('main'), 'Nothing to show: no event was counted.');
});

onPage('large', '50,000 stacks and 100,000 threads work', async () => {
  assert.match(await browser.text('#facts'), /50,000 stacks/);
  await browser.clickAt(await spot(2, 0.5));
  assert.match(await selected(), /::step_1\(/);
  await browser.press('Escape', '/', ...'leaf_3', 'Enter');
  assert.equal(await browser.text('#matched'), '1 of 5,000 · 10.0% matched, 5,000.00 ms');
  assert.equal(await selected(), 'leaf_3');
  await browser.press('Escape', 'i');
  assert.equal(await nameAt(1, 0.35), 'leaf_3');
  await browser.click('#rows th button', 'TID');
  assert.equal((await browser.cells('#rows tbody'))[0][2], '100999');
  await browser.run(() => document.querySelector('#rows table').focus());
  await browser.press('End', 'Enter');
  assert.equal((await browser.cells('#rows tbody')).at(-1)[2], '1000');
  assert.match(await browser.text('#detail'), /1 thread .*cpu-clock 10\.00 ms/);
  await browser.press('t', ...'pool-49', 'Enter');
  assert.match(await browser.text('#detail'), /2,000 threads .*cpu-clock 1,000\.00 ms/);
});

test('the page', async context => {
  for (const [name, body] of cases) await context.test(name, body);
  await browser.stop();
});
