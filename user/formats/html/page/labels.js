// Shortens a function's name to fit its frame, keeping the part that tells most.
'use strict';

/** `ns::Map<int>::find(int)` becomes `ns::Map<…>::find(…)`. @param {string} name */
function withoutArguments(name) {
  let result = '';
  let depth = 0;
  const tokens =
    /operator(?:\(\)|<=>|<<?=?|>>?=?|->\*?)|\(anonymous namespace\)|->| \([^()]*:\d+\)$|[^]/gu;
  for (const token of name.match(tokens) ?? []) {
    if (token === '<' || token === '(') {
      if (depth++ === 0) result += `${token}…`;
    } else if (token === '>' || token === ')') {
      if (--depth === 0) result += token;
      if (depth < 0) return name;
    } else if (depth === 0) {
      result += token;
    }
  }
  return depth === 0 ? result : name;
}

/** Ever shorter forms of a label. @type {(label: string) => string[]} */
const formsOf = memoize(label => {
  if (!label.includes('::') && !label.includes('(')) return [label];
  // Rust's `<Type as Trait>::method` is told by its type.
  const brief = withoutArguments(label.replace(/^<(.+?) as .+>::/, '$1::'));
  const bare = brief.replace(/([\w>)])\(…\)( const)?/g, '$1').replace(/(\w)<…>/g, '$1');
  const scopes = bare.split('::');
  return [...new Set([label, brief, bare, scopes.slice(-2).join('::'), scopes.at(-1) || bare])];
});

/** @param {CanvasRenderingContext2D} context @param {string} label @param {number} room */
function fitLabel(context, label, room) {
  // No letter is narrower than this, which spares measuring very long names.
  const most = Math.floor(room / 3);
  const fits = text => text.length <= most && context.measureText(text).width <= room;
  const forms = formsOf(label);
  const whole = forms.find(fits);
  if (whole !== undefined) return whole;

  const letters = [...forms.at(-1).slice(0, most)];
  const cut = length => `${letters.slice(0, length).join('')}…`;
  let [low, high] = [0, letters.length];
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (fits(cut(middle))) low = middle;
    else high = middle - 1;
  }
  return low < 2 ? '' : cut(low);
}
