// The flame graph: scrolling, pointing and zooming. The canvas is only as tall as the window, and
// stays put inside a scrolling element as tall as the rows.

import { ROW_HEIGHT, layOut, paintRow } from './paint.js';

export class Graph {
	// `listener` has point(node, x, y), with a null node for none, and zoom(node).
	constructor(view, listener) {
		this.view = view;
		this.canvas = view.querySelector('canvas');
		this.listener = listener;
		this.tree = this.focus = this.pointed = null;
		this.rows = [];

		view.addEventListener('scroll', () => this.redraw());
		view.addEventListener('keydown', event => this.onKey(event));
		this.canvas.addEventListener('mousemove', event =>
			this.point(this.nodeAt(event), event.clientX, event.clientY));
		this.canvas.addEventListener('mouseleave', () => this.point(null));
		this.canvas.addEventListener('click', event => this.zoom(this.nodeAt(event)));
		new ResizeObserver(() => this.redraw()).observe(view);
	}

	// Stays zoomed on the same path, where the new tree has it.
	show(tree, style) {
		const isAlike = this.tree && this.tree.isInverted === tree.isInverted;
		const focus = isAlike ? tree.counterpart(this.focus) : tree.root;
		this.tree = tree;
		this.style = style;
		if (!isAlike)
			this.view.scrollTop = 0;
		this.zoom(focus);
	}

	zoom(node) {
		if (!node)
			return;
		this.focus = node;
		this.point(null);
		this.listener.zoom(node);
		this.draw();
		this.reveal(node);
	}

	point(node, x, y) {
		if (node !== this.pointed)
			this.redraw();
		this.pointed = node;
		this.canvas.style.cursor = node ? 'pointer' : '';
		this.listener.point(node, x, y);
	}

	nodeAt({ offsetX, offsetY }) {
		const row = this.rows[Math.floor((offsetY + this.view.scrollTop) / ROW_HEIGHT)] || [];
		const box = row.find(({ x, width }) => x <= offsetX && offsetX < x + width);
		return box ? box.node : null;
	}

	boxOf(node) {
		return node && (this.rows[node.row] || []).find(box => box.node === node);
	}

	reveal({ row }) {
		const { view } = this;
		const lowest = (row + 1) * ROW_HEIGHT - view.clientHeight;
		view.scrollTop = Math.min(Math.max(view.scrollTop, lowest), row * ROW_HEIGHT);
	}

	neighbour(node, key) {
		const row = this.rows[node.row];
		const at = row.findIndex(box => box.node === node);
		return {
			ArrowUp: this.boxOf(node.parent),
			ArrowDown: (this.rows[node.row + 1] || []).find(box => box.node.parent === node),
			ArrowLeft: row[at - 1],
			ArrowRight: row[at + 1],
		}[key];
	}

	onKey(event) {
		if (event.key === 'Enter')
			this.zoom(this.pointed);
		if (!event.key.startsWith('Arrow') || event.altKey)
			return;
		event.preventDefault();
		const box = this.neighbour(this.boxOf(this.pointed) ? this.pointed : this.focus, event.key);
		if (!box)
			return;
		this.reveal(box.node);
		const { left, top } = this.view.getBoundingClientRect();
		this.point(box.node, left + box.x, top + (box.node.row + 0.5) * ROW_HEIGHT - this.view.scrollTop);
	}

	redraw() {
		cancelAnimationFrame(this.request);
		this.request = requestAnimationFrame(() => this.draw());
	}

	// Gives the canvas's context, cleared, in CSS pixels.
	resize(width, height) {
		const { canvas } = this;
		const context = canvas.getContext('2d');
		canvas.width = Math.round(width * devicePixelRatio);
		canvas.height = Math.round(height * devicePixelRatio);
		canvas.style.width = `${width}px`;
		canvas.style.height = `${height}px`;
		context.scale(devicePixelRatio, devicePixelRatio);
		context.font = getComputedStyle(canvas).font;
		context.strokeStyle = getComputedStyle(canvas).color;
		context.textBaseline = 'middle';
		return context;
	}

	draw() {
		const { view, tree, focus } = this;
		if (!tree || view.hidden)
			return;
		const sheet = this.canvas.parentNode;
		const height = view.clientHeight;
		const screenful = Math.ceil(height / ROW_HEIGHT) + 1;

		// Rows far below the window wait until it is scrolled towards them.
		const limit = Math.floor(view.scrollTop / ROW_HEIGHT) + 3 * screenful;
		this.rows = layOut(tree, focus, sheet.clientWidth, limit);
		sheet.style.height = `${Math.max(this.rows.length * ROW_HEIGHT, height)}px`;

		const context = this.resize(sheet.clientWidth, height);
		const first = Math.floor(view.scrollTop / ROW_HEIGHT);
		context.translate(0, -view.scrollTop);
		this.rows.slice(first, first + screenful).forEach((row, at) =>
			paintRow(context, row, (first + at) * ROW_HEIGHT, this.style, first + at < focus.row));

		const box = this.boxOf(this.pointed);
		if (box)
			context.strokeRect(box.x + 0.5, box.node.row * ROW_HEIGHT + 0.5, box.width - 2, ROW_HEIGHT - 2);
	}
}
