// The tree that the graph draws. A node's children are worked out when first asked for, so the cost
// follows what is on the screen and not the size of the profile.

import { Sum, sumOf } from './sum.js';

const WIDTHS = {
	after: sum => sum.weight,
	before: sum => sum.baseWeight,
	both: sum => sum.both,
};

function makeNode(func, parent) {
	return {
		func,
		parent,
		row: parent ? parent.row + 1 : 0,
		entries: [],
		total: new Sum(),
		isInlined: true,
		children: null,
		self: null,
	};
}

export class Tree {
	constructor(entries, { isInverted, byThread, widths }) {
		this.isInverted = isInverted;
		this.byThread = byThread;
		this.widthOf = node => WIDTHS[widths](node.total);
		this.root = makeNode({ name: 'all', kind: 'thread', objects: [] }, null);
		Object.assign(this.root, { entries, total: sumOf(entries), isInlined: false });
	}

	// What an entry shows in a row, or null below its end. The thread's name is at depth 0.
	siteAt({ calls, call, thread }, row) {
		const top = this.byThread ? 0 : 1;
		const depth = this.isInverted ? calls.depth[call] - row + 1 : top + row - 1;
		if (depth < top || depth > calls.depth[call])
			return null;
		return depth ? calls.siteOf(calls.ancestor(call, depth)) : thread.site;
	}

	// Widest first.
	childrenOf(node) {
		if (node.children)
			return node.children;
		const children = new Map();
		let child = null;
		for (const entry of node.entries) {
			const site = this.siteAt(entry, node.row + 1);
			if (!site)
				continue;
			if (!child || child.func !== site.func)
				child = children.get(site.func);
			if (!child)
				children.set(site.func, child = makeNode(site.func, node));
			child.entries.push(entry);
			child.total.add(entry);
			child.isInlined = child.isInlined && site.isInlined;
		}
		node.children = [...children.values()].filter(this.widthOf)
			.sort((a, b) => this.widthOf(b) - this.widthOf(a));
		return node.children;
	}

	// What was spent in the function itself, or null where the row cannot tell.
	selfOf(node) {
		if (this.isInverted || node.func.kind === 'thread')
			return null;
		node.self = node.self || sumOf(node.entries.filter(entry => !this.siteAt(entry, node.row + 1)));
		return node.self;
	}

	// Follows `steps` down from the root, as far as a child passes `fits(child, step)`.
	descend(steps, fits) {
		let node = this.root;
		for (const step of steps) {
			const child = this.childrenOf(node).find(each => fits(each, step));
			if (!child)
				break;
			node = child;
		}
		return node;
	}

	// The node that another tree's node stands for, or the nearest above it.
	counterpart(other) {
		const path = [];
		for (let at = other; at.parent; at = at.parent)
			path.push(at.func);
		return this.descend(path.reverse(), (node, func) => node.func === func);
	}
}
