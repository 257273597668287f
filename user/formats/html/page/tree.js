// The call tree. A node computes its children on demand, so only the visible part costs time.
'use strict';

/** The frame of the root, and of a stack beyond its end. */
const NO_FRAME = -1;

/** By name, so that a frame keeps its place when the event changes. */
function compareFrames(a, b) {
  if (a === UNATTRIBUTED || b === UNATTRIBUTED) return b - a;
  return frameLabels[a] < frameLabels[b] ? -1 : frameLabels[a] > frameLabels[b] ? 1 : a - b;
}

class TreeNode {
  /** @type {?TreeNode[]} */
  #children = null;

  /** @param {boolean} inverted Whether stacks are read from their innermost frame. */
  static root(inverted) {
    const order = new Int32Array(stacks.count).map((_, stack) => stack);
    return new TreeNode({order, inverted}, null, NO_FRAME, 0, order.length);
  }

  /**
   * The stacks that pass through a node are those of `tree.order` from `begin` up to `end`.
   * @param {{order: Int32Array, inverted: boolean}} tree
   * @param {?TreeNode} parent @param {number} frame @param {number} begin @param {number} end
   */
  constructor(tree, parent, frame, begin, end) {
    this.tree = tree;
    this.parent = parent;
    this.frame = frame;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.begin = begin;
    this.end = end;
  }

  get label() {
    return this.parent ? frameLabels[this.frame] : 'all';
  }

  get children() {
    return (this.#children ??= this.#split());
  }

  /** The root has no counts of its own, nor has a caller in the inverted tree. */
  get hasSelf() {
    return this.tree.inverted ? this.depth === 1 : this.depth > 0;
  }

  /** From the root to this node. */
  get ancestry() {
    /** @type {TreeNode[]} */
    const nodes = [this];
    while (nodes.at(-1).parent) nodes.push(nodes.at(-1).parent);
    return nodes.reverse();
  }

  /** The frames from the root to this node, in the form of View.zoom. */
  get path() {
    return this.ancestry.slice(1).map(node => node.frame);
  }

  /** @param {Float64Array} byStack */
  total(byStack) {
    const order = this.tree.order;
    let sum = 0;
    for (let at = this.begin; at < this.end; ++at) sum += byStack[order[at]];
    return sum;
  }

  /** What was counted in this frame itself. @param {Float64Array} byStack */
  self(byStack) {
    if (this.tree.inverted) return this.hasSelf ? this.total(byStack) : 0;
    let sum = 0;
    for (const stack of this.tree.order.subarray(this.begin, this.end))
      if (this.#nextFrame(stack) === NO_FRAME) sum += byStack[stack];
    return sum;
  }

  /**
   * The last node on the path that has any width.
   * @param {number[]} path
   * @param {Float64Array} byStack
   */
  follow(path, byStack) {
    /** @type {TreeNode} */
    let node = this;
    for (const frame of path) {
      const next = node.children.find(child => child.frame === frame);
      if (!next?.total(byStack)) break;
      node = next;
    }
    return node;
  }

  /** @param {number} stack */
  #nextFrame(stack) {
    const begin = stacks.starts[stack];
    const end = stacks.starts[stack + 1];
    if (this.depth >= end - begin) return NO_FRAME;
    return stacks.frames[this.tree.inverted ? end - 1 - this.depth : begin + this.depth];
  }

  #split() {
    const {tree, begin, end} = this;
    const first = this.#nextFrame(tree.order[begin]);
    let at = begin + 1;
    while (at < end && this.#nextFrame(tree.order[at]) === first) ++at;
    if (at === end) return first === NO_FRAME ? [] : [new TreeNode(tree, this, first, begin, end)];

    /** @type {Map<number, number[]>} */
    const groups = new Map();
    for (at = begin; at < end; ++at) {
      const stack = tree.order[at];
      const frame = this.#nextFrame(stack);
      if (!groups.get(frame)?.push(stack)) groups.set(frame, [stack]);
    }
    const place = group => {
      for (const stack of group) tree.order[at++] = stack;
      return at;
    };
    at = begin;
    place(groups.get(NO_FRAME) ?? []);
    groups.delete(NO_FRAME);
    return [...groups.keys()]
      .sort(compareFrames)
      .map(frame => new TreeNode(tree, this, frame, at, place(groups.get(frame))));
  }
}
