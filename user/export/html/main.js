// Ties the controls to the graph and the tables.

import { NOISE_COLOR, changeColor, functionColor } from './colors.js';
import { describe, placeTooltip } from './details.js';
import { byId } from './dom.js';
import { formatChange, formatShare, formatWeight } from './format.js';
import { Graph } from './graph.js';
import { readLink, writeLink } from './link.js';
import { Profile, stackTest } from './profile.js';
import { matcher, prepareControls, select } from './selection.js';
import { sumOf } from './sum.js';
import { showHeading, showLegend, showTotal } from './summary.js';
import { showFunctions, showObjects } from './tables.js';
import { Tree } from './tree.js';

class Page {
	constructor(profile, form) {
		this.profile = profile;
		this.controls = form.elements;
		this.graph = new Graph(byId('graph'), this);
		showHeading(profile);
		prepareControls(this.controls, profile);

		form.addEventListener('submit', event => event.preventDefault());
		form.addEventListener('change', ({ target }) => this.onChange(target.name));
		this.controls.search.addEventListener('input', () => this.search());
		addEventListener('keydown', event => this.onKey(event));
		addEventListener('hashchange', () => location.reload());
		this.follow(location.hash);
	}

	follow(link) {
		this.reselect();
		const path = readLink(link, this.controls, name => this.onChange(name));
		this.graph.zoom(this.graph.tree.descend(path, (node, name) => node.func.name === name));
	}

	remember() {
		writeLink(this.controls, this.graph.focus, this.profile.isComparison);
	}

	get isGraph() {
		return ['graph', 'inverted'].includes(this.controls.view.value);
	}

	// How the graph paints a node.
	style(tree) {
		const { metric, total, isComparison } = this.selection;
		const isDimmed = node => Boolean(this.controls.search.value) && !node.func.isMatch;
		if (!isComparison) {
			const note = node => formatShare(node.total.weight, total.weight);
			return { isDimmed, note, color: node => functionColor(node.func) };
		}
		const scale = Math.max(total.weight, total.baseWeight) / 3;
		const color = node => {
			const own = tree.isInverted ? node.total : tree.selfOf(node);
			if (own && !own.isNoise)
				return changeColor(own.change, Math.abs(own.change) / scale);
			return node.total.isNoise ? NOISE_COLOR : changeColor(node.total.change, 0);
		};
		const note = node => (node.total.isNoise ? '' : formatChange(node.total, metric));
		return { isDimmed, note, color };
	}

	onChange(name) {
		if (['view', 'widths', 'byThread'].includes(name))
			this.update();
		else if (name === 'search')
			this.search();
		else
			this.reselect();
	}

	reselect() {
		this.selection = select(this.controls, this.profile);
		showTotal(this.selection);
		showLegend(this.selection);
		this.update();
	}

	update() {
		const { controls, isGraph } = this;
		const tree = new Tree(this.selection.entries, {
			isInverted: controls.view.value === 'inverted',
			byThread: controls.byThread.checked,
			widths: controls.widths.value,
		});
		const isEmpty = !tree.widthOf(tree.root);
		byId('graph').hidden = byId('keys').hidden = !isGraph || isEmpty;
		byId('empty').hidden = !isGraph || !isEmpty;
		byId('table').hidden = isGraph;
		byId('grouping').hidden = !isGraph;
		this.graph.show(tree, this.style(tree));
		this.search();
	}

	search() {
		const { profile, selection, controls } = this;
		const matches = matcher(controls.search.value);
		for (const func of profile.functions.values())
			func.isMatch = matches(func.name);
		this.remember();
		byId('matched').value = '';
		if (controls.view.value === 'objects') {
			showObjects(byId('table'), profile, selection, matches);
			return;
		}
		if (controls.search.value)
			this.showMatched();
		if (this.isGraph)
			this.graph.redraw();
		else
			showFunctions(byId('table'), selection, func => this.find(func));
	}

	showMatched() {
		const { entries, metric, total, isComparison } = this.selection;
		const hasMatch = stackTest(func => func.isMatch);
		const byThread = this.controls.byThread.checked;
		const sum = sumOf(entries.filter(entry =>
			hasMatch(entry) || byThread && entry.thread.site.func.isMatch));
		const amount = isComparison ? formatChange(sum, metric)
			: `${formatWeight(sum.weight, metric)} · ${formatShare(sum.weight, total.weight)}`;
		byId('matched').value = sum.both ? amount : 'No match';
	}

	find(func) {
		this.controls.search.value = `/^${func.name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$/`;
		this.controls.view.value = 'graph';
		this.update();
	}

	point(node, x, y) {
		const tooltip = byId('tooltip');
		tooltip.hidden = !node;
		if (node && node !== this.described)
			tooltip.replaceChildren(...describe(node, this.graph.tree, this.selection));
		if (node)
			placeTooltip(x, y);
		this.described = node;
	}

	// A tooltip's text cannot be copied, so the zoomed frame's stays under the graph.
	zoom(node) {
		const panel = byId('zoomed');
		this.remember();
		panel.hidden = !node.parent || !this.isGraph;
		if (!panel.hidden)
			panel.replaceChildren(...describe(node, this.graph.tree, this.selection));
	}

	onKey(event) {
		const { search, view } = this.controls;
		if (event.target === search || event.target.tagName === 'SELECT' || event.altKey)
			return;
		const hasModifier = event.ctrlKey || event.metaKey;
		// The browser's own search cannot see into a canvas.
		if (event.key === (hasModifier ? 'f' : '/')) {
			event.preventDefault();
			search.focus();
			search.select();
		} else if (event.key === 'i' && !hasModifier) {
			view.value = view.value === 'inverted' ? 'graph' : 'inverted';
			this.update();
		} else if (event.key === 'Escape') {
			this.graph.zoom(this.graph.tree.root);
		}
	}
}

// For the browser's console, and for tests.
window.waybill = new Page(new Profile(JSON.parse(byId('data').textContent)), byId('controls'));
