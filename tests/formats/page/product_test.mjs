// A page that perftally itself recorded. run.sh sets PERFTALLY and CALLS.
import assert from 'node:assert/strict';
import {execFileSync} from 'node:child_process';

import {PAGES, browser, lineOf, onPage, selected} from './page.mjs';

// workloads/calls/calls.h says how many page faults each function of `tree` makes.
function record() {
  const {PERFTALLY, CALLS} = process.env;
  const options = ['-e', 'cpu-clock,page-faults/period=1/', '-o', `${PAGES}/recorded.html`];
  execFileSync(PERFTALLY, ['record', ...options, '--', CALLS, 'tree'], {stdio: 'pipe'});
}

/** First touches of the stack and of code add a few. */
function assertFaults(text, min) {
  const count = Number(text.replace(/,/g, ''));
  assert.ok(count >= min && count <= min + 10, `${text} page faults, and not ${min}`);
}

onPage(
  'recorded',
  'a recorded program shows its known page faults',
  async () => {
    assert.match(await browser.text('h1'), /calls tree$/);
    await browser.click('#totals button', 'page-faults');
    await browser.press('/', ...'recurse', 'Enter', 'ArrowDown', 'ArrowUp', 'Enter');
    assert.equal(await selected(), 'branch');
    assertFaults((await browser.cells('#detail'))[2][1], 900);
    const [, binary, , , total] = await lineOf('#functions', 'recurse');
    assert.equal(binary, 'calls');
    assertFaults(total, 700);
  },
  {prepare: record},
);
