// The tables of functions and of objects.

import { kindColor } from './colors.js';
import { changeText, realPath } from './details.js';
import { code, element, swatch } from './dom.js';
import { formatCount, formatShare, formatWeight } from './format.js';
import { Sum, sumBy } from './sum.js';

const MOST_ROWS = 500;

// A column has a title, a className, a cell(row), and a rank(row) if it can be sorted by.
function renderTable(parent, columns, rows, sorted = columns.find(column => column.rank)) {
	const heads = columns.map(column => {
		const head = element('th', column.className, column.title);
		if (column.rank) {
			head.replaceChildren(element('button', '', column.title));
			head.onclick = () => renderTable(parent, columns, rows, column);
		}
		if (column === sorted)
			head.setAttribute('aria-sort', 'descending');
		return head;
	});
	const second = columns.find(column => column.rank && column !== sorted) || sorted;
	rows.sort((a, b) => sorted.rank(b) - sorted.rank(a) || second.rank(b) - second.rank(a));
	const lines = rows.slice(0, MOST_ROWS).map(row =>
		element('tr', '', ...columns.map(({ className, cell }) => element('td', className, cell(row)))));

	parent.replaceChildren(element('table', '',
		element('thead', '', element('tr', '', ...heads)), element('tbody', '', ...lines)));
	if (rows.length > MOST_ROWS)
		parent.append(element('p', '', `${formatCount(rows.length - MOST_ROWS)} more: search to find them.`));
}

function amountCell(amount, text) {
	return amount ? text : element('span', 'faint', '–');
}

function numberColumn(title, rank, cell) {
	return { title, className: 'number', rank, cell };
}

function weightColumns(title, pick, { metric, isComparison, total }) {
	const weight = row => pick(row).weight;
	const baseWeight = row => pick(row).baseWeight;
	if (!isComparison) {
		return [
			numberColumn(title, weight, row => amountCell(weight(row), formatWeight(weight(row), metric))),
			numberColumn('', null, row =>
				element('span', 'faint', weight(row) ? formatShare(weight(row), total.weight) : '')),
		];
	}
	return [
		numberColumn(`${title} change`, row => Math.abs(pick(row).change),
			row => changeText(pick(row), metric)),
		numberColumn('Before', baseWeight, row => formatWeight(baseWeight(row), metric)),
		numberColumn('After', weight, row => formatWeight(weight(row), metric)),
	];
}

// Every wait ends in the scheduler, so as in `waybill report`, its time is the user code's that
// entered the kernel, or in a kernel thread, that of what called the scheduler.
function ownerOf({ calls, call, metric }) {
	if (!metric.isWait)
		return call;
	let sleeper = 0;
	for (let at = call; at; at = calls.caller[at]) {
		const { kind, name } = calls.siteOf(at).func;
		if (!['kernel', 'module', 'bpf', 'cut'].includes(kind))
			return at;
		if (!sleeper && kind !== 'cut' && !name.includes('schedule'))
			sleeper = at;
	}
	return sleeper || call;
}

function functionRows(entries) {
	const rows = new Map();
	for (const entry of entries) {
		const { calls } = entry;
		const owner = ownerOf(entry);
		for (let { call } = entry; call; call = calls.caller[call]) {
			const { func } = calls.siteOf(call);
			if (!rows.has(func))
				rows.set(func, { func, self: new Sum(), total: new Sum(), counted: null });
			const row = rows.get(func);
			if (call === owner)
				row.self.add(entry);
			// A recursive function counts once for each stack.
			if (row.counted !== entry)
				row.total.add(entry);
			row.counted = entry;
		}
	}
	return [...rows.values()];
}

export function showFunctions(parent, selection, onChoose) {
	const nameCell = ({ func }) => {
		const button = element('button', 'code', swatch(kindColor(func.kind)), func.name);
		button.onclick = () => onChoose(func);
		return button;
	};
	selection.functionRows = selection.functionRows || functionRows(selection.entries);
	renderTable(parent, [
		...weightColumns('Self', row => row.self, selection),
		...weightColumns('Total', row => row.total, selection),
		{ title: 'Function', cell: nameCell },
		{ title: 'Object', className: 'short', cell: ({ func }) => (func.objects[0] || { name: '' }).name },
	], selection.functionRows.filter(({ func }) => func.isMatch));
}

function locationLines({ locations }) {
	// Runs on one host find an object in the same place.
	const distinct = new Map(locations.map(location => [JSON.stringify(location), location]));
	return element('div', '', ...[...distinct.values()].map(location => {
		const { path, seenAs, evidence } = location;
		const notes = [path && evidence, seenAs && seenAs !== path && `seen as ${seenAs}`];
		return element('div', '', code(realPath(location) || 'no proved path'),
			element('span', 'faint', ` ${notes.filter(Boolean).join(', ')}`));
	}));
}

export function showObjects(parent, profile, selection, matches) {
	const sums = sumBy(selection.entries, ({ calls, call }) => calls.siteOf(call).object);
	const words = ({ name, buildId, locations }) =>
		[name, buildId, ...locations.flatMap(({ path, seenAs }) => [path, seenAs])].filter(Boolean);
	const rows = profile.traces.flatMap(trace => trace.objects)
		.filter(object => object && words(object).some(matches))
		.map(object => ({ ...object, self: sums.get(object) || new Sum() }));

	renderTable(parent, [
		numberColumn('Self', row => row.self.both, row =>
			amountCell(row.self.both, formatWeight(row.self.both, selection.metric))),
		numberColumn('Samples', null, row =>
			amountCell(row.self.both, formatCount(row.self.samples + row.self.baseSamples))),
		...profile.isComparison ? [{ title: 'Run', cell: row => (row.isBase ? 'before' : 'after') }] : [],
		{ title: 'Object', cell: row => row.name },
		{ title: 'Kind', cell: row => row.kind },
		{ title: 'Path', className: 'wide', cell: locationLines },
		{ title: 'Build-id', className: 'short', cell: row => code(row.buildId || '') },
		{ title: 'Names from', className: 'short', cell: row => row.names },
	], rows);
}
