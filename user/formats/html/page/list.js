// A sortable table with virtual scrolling: only the visible lines have elements.
'use strict';

/**
 * @typedef {object} Column
 * @property {string} title Also identifies the sort column across updates.
 * @property {number} [width] In digits. Columns without one share the rest.
 * @property {boolean} [isText]
 * @property {(item: number) => number|bigint|string} [key] The sort key, if it has one.
 * @property {(item: number) => Child} cell
 * @property {(item: number) => number} [bar] From 0 to 1.
 *
 * @typedef {object} Listing
 * @property {Column[]} columns
 * @property {number[]} items
 * @property {string} sortedBy Until the user chooses another column.
 * @property {(item: number) => boolean} isChosen
 * @property {Child[][]} [footer]
 */

/** Must match tables.css. */
const LINE_HEIGHT = 28;
/** Browsers limit the height of an element. A longer table scrolls by more than a line a step. */
const MAX_HEIGHT_PX = 8e6;

class List {
  /** @type {?{title: string, isAscending: boolean}} */
  #sort = null;
  #cursor = 0;

  /**
   * @param {HTMLElement} element @param {string} label
   * @param {(item: number, adds: boolean) => void} choose
   */
  constructor(element, label, choose) {
    this.element = element;
    this.choose = choose;
    this.table = el(
      'table',
      {role: 'grid', tabindex: 0, 'aria-label': label},
      el('thead'),
      el('tbody'),
      el('tfoot'),
    );
    this.extent = el('div', {}, this.table);
    fill(element, this.extent);
    element.tabIndex = -1;
    element.addEventListener('scroll', () => this.#showLines());
    this.table.addEventListener('keydown', event => this.#onKey(event));
    new ResizeObserver(() => this.listing && this.#showLines()).observe(element);
  }

  /** @param {Listing} listing */
  show(listing) {
    const {columns, items, footer = []} = (this.listing = listing);
    const chosen = columns.find(({title}) => title === this.#sort?.title);
    const sorted = chosen ?? columns.find(({title}) => title === listing.sortedBy);
    const isAscending = chosen ? this.#sort.isAscending : false;
    const keys = items.map(sorted.key);
    const sign = isAscending ? 1 : -1;
    this.items = items
      .map((_, at) => at)
      .sort((a, b) => (keys[a] < keys[b] ? -sign : keys[a] > keys[b] ? sign : 0))
      .map(at => items[at]);
    this.#cursor = Math.max(0, Math.min(this.#cursor, items.length - 1));

    const {table} = this;
    fill(
      table.tHead,
      el(
        'tr',
        {'aria-rowindex': 1},
        ...columns.map(column =>
          this.#heading(column, column === sorted ? isAscending : undefined),
        ),
      ),
    );
    fill(
      table.tFoot,
      ...footer.map(cells =>
        el(
          'tr',
          {},
          ...cells.map((cell, at) =>
            el('td', {class: columns[at].isText || at === 0 ? 'text' : undefined}, cell),
          ),
        ),
      ),
    );
    const minWidth = columns.reduce((sum, {width}) => sum + (width ?? 22) + 2, 0);
    table.style.setProperty('--min-width', `${minWidth}ch`);
    table.setAttribute('aria-rowcount', String(items.length + 1));
    this.fixedLines = 1 + footer.length;
    const height = (items.length + this.fixedLines) * LINE_HEIGHT;
    this.extent.style.height = `${Math.min(MAX_HEIGHT_PX, height)}px`;
    this.#showLines();
  }

  /**
   * @param {Column} column
   * @param {boolean} [isAscending] Undefined unless the table is sorted by it.
   */
  #heading(column, isAscending) {
    const {title, width, isText, key} = column;
    const click = () => {
      this.#sort = {title, isAscending: isAscending === undefined ? Boolean(isText) : !isAscending};
      this.element.scrollTop = this.#cursor = 0;
      this.show(this.listing);
      this.table.querySelector('[aria-sort]').querySelector('button').focus({preventScroll: true});
    };
    return el(
      'th',
      {
        class: isText ? 'text' : undefined,
        title,
        style: width && `width: ${width + 2}ch`,
        'aria-sort':
          isAscending === undefined ? undefined : isAscending ? 'ascending' : 'descending',
      },
      key ? el('button', {type: 'button', click}, title) : title,
    );
  }

  /** How many lines are visible, and how far the table scrolls for each. */
  #geometry() {
    const {clientHeight, scrollHeight} = this.element;
    const visible = Math.max(1, Math.floor(clientHeight / LINE_HEIGHT) - this.fixedLines);
    const hidden = Math.max(0, this.items.length - visible);
    const step = hidden > 0 ? Math.max(1, scrollHeight - clientHeight) / hidden : Infinity;
    return {visible, step};
  }

  #showLines() {
    const {visible, step} = this.#geometry();
    const first = Math.max(
      0,
      Math.min(Math.round(this.element.scrollTop / step), this.items.length - visible),
    );
    const lines = this.items
      .slice(first, first + visible)
      .map((item, at) => this.#line(item, first + at));
    this.#cursor = Math.max(first, Math.min(this.#cursor, first + lines.length - 1));
    const current = lines[this.#cursor - first];
    current?.classList.add('cursor');
    fill(this.table.tBodies[0], ...lines);
    this.table.setAttribute('aria-activedescendant', current?.id ?? '');
  }

  /** @param {number} item @param {number} position */
  #line(item, position) {
    const {columns, isChosen} = this.listing;
    const click = event => {
      this.#cursor = position;
      this.choose(item, event.ctrlKey || event.metaKey || event.shiftKey);
    };
    const cells = columns.map(({isText, cell, bar}) => {
      const element = el(
        'td',
        {
          class: isText ? 'text' : bar && 'bar',
          style: bar && `--share: ${100 * (bar(item) || 0)}%`,
        },
        cell(item),
      );
      if (isText) element.title = element.textContent;
      return element;
    });
    return el(
      'tr',
      {
        id: `${this.element.id}-${item}`,
        'aria-rowindex': position + 2,
        'aria-selected': isChosen(item),
        click,
      },
      ...cells,
    );
  }

  /** @param {KeyboardEvent} event */
  #onKey(event) {
    if (event.target !== this.table || this.items.length === 0) return;
    const {visible, step} = this.#geometry();
    const moves = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -visible,
      PageDown: visible,
      Home: -Infinity,
      End: Infinity,
    };
    if (event.key === 'Enter' || event.key === ' ') {
      this.choose(this.items[this.#cursor], event.key === ' ');
    } else if (Object.hasOwn(moves, event.key)) {
      const cursor = Math.max(0, Math.min(this.#cursor + moves[event.key], this.items.length - 1));
      const first = Math.round(this.element.scrollTop / step);
      this.element.scrollTop = Math.max(Math.min(first, cursor), cursor - visible + 1) * step;
      this.#cursor = cursor;
      this.#showLines();
    } else {
      return;
    }
    event.preventDefault();
  }
}
