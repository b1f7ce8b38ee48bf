// What is known of one frame, for the tooltip and for the panel under the graph.

import { KINDS, kindColor } from './colors.js';
import { byId, code, element, swatch } from './dom.js';
import { formatChange, formatPlural, formatShare, formatWeight } from './format.js';

const POINTER_GAP = 14;

export function changeText(sum, metric) {
	const direction = sum.change > 0 ? 'slower' : 'faster';
	return element('span', sum.isNoise ? 'faint' : direction, formatChange(sum, metric));
}

export function realPath({ host, path, member, deleted }) {
	return path && [host && `${host}:`, path, member && ` (${member})`, deleted && ', deleted']
		.filter(Boolean).join('');
}

function amount(sum, whole, { metric, isComparison }) {
	const weight = formatWeight(sum.weight, metric);
	if (!isComparison) {
		return [element('b', '', weight),
			` · ${formatShare(sum.weight, whole.weight)} · ${formatPlural(sum.samples, 'sample')}`];
	}
	return [`${formatWeight(sum.baseWeight, metric)} → ${weight} · `, changeText(sum, metric),
		sum.isNoise && sum.change ? ', within sampling noise' : ''];
}

function objectFacts(object) {
	const proved = object.locations.filter(location => location.path);
	const location = proved[0] || object.locations[0] || {};
	const others = proved.length > 1 ? ` and ${proved.length - 1} more` : '';
	return [
		['Path', location.path && realPath(location) + others],
		['Seen as', location.seenAs !== location.path && location.seenAs],
		['Object', !location.path && !location.seenAs && object.name],
		['Build-id', object.buildId],
	].filter(([, value]) => value);
}

// In a comparison a function has an object in each run. What they have in common is said once.
function originFacts({ objects }) {
	const [before, after] = [true, false].map(isBase => objects.find(each => each.isBase === isBase))
		.map(object => new Map(object ? objectFacts(object) : []));
	return [...new Set([...after.keys(), ...before.keys()])].flatMap(term => {
		const [was, is] = [before.get(term), after.get(term)];
		if (was && is && was !== is)
			return [[`${term} before`, code(was)], [`${term} after`, code(is)]];
		return [[term, code(is || was)]];
	});
}

export function describe(node, tree, selection) {
	const { func } = node;
	const self = tree.selfOf(node);
	const facts = [['Total', ...amount(node.total, tree.root.total, selection)]];
	if (self?.both)
		facts.push(['Self', ...amount(self, tree.root.total, selection)]);
	if (func.kind === 'cut') {
		facts.push(['Cut stack', 'The outer callers of these samples could not be found.']);
	} else if (node.parent) {
		facts.push(['Kind', swatch(kindColor(func.kind)), KINDS[func.kind].title,
			node.isInlined ? ', inlined' : '']);
	}
	if (func.file)
		facts.push(['Source', code(func.file)]);
	facts.push(...originFacts(func));

	const items = facts.flatMap(([term, ...value]) =>
		[element('dt', '', term), element('dd', '', ...value)]);
	return [element('h2', 'code', func.name), element('dl', '', ...items)];
}

// Beside the pointer, and inside the window.
export function placeTooltip(x, y) {
	const tooltip = byId('tooltip');
	const { offsetWidth, offsetHeight } = tooltip;
	const left = Math.min(x + POINTER_GAP, innerWidth - offsetWidth - POINTER_GAP);
	const fitsBelow = y + POINTER_GAP + offsetHeight < innerHeight;
	const top = fitsBelow ? y + POINTER_GAP : y - POINTER_GAP - offsetHeight;
	tooltip.style.transform = `translate(${Math.max(left, 0)}px, ${Math.max(top, 0)}px)`;
}
