// Which samples are shown: one metric, narrowed by the pickers, and the search among them.

import { formatShare, formatWeight } from './format.js';
import { sumBy, sumOf } from './sum.js';

// Each picker offers what the ones before it have left.
const PICKERS = { host: 'All hosts', container: 'All containers', process: 'All processes' };

function narrow(picker, all, entries) {
	const valueOf = entry => entry.thread[picker.name];
	const sums = [...sumBy(entries, valueOf)].sort(([, a], [, b]) => b.both - a.both);
	const whole = sums.reduce((total, [, sum]) => total + sum.both, 0);
	const chosen = sums.findIndex(([value]) => picker.selectedIndex > 0 && value === picker.value);

	picker.replaceChildren(new Option(all));
	for (const [value, sum] of sums)
		picker.add(new Option(`${value} · ${formatShare(sum.both, whole)}`, value));
	picker.selectedIndex = chosen + 1;
	return chosen < 0 ? entries : entries.filter(entry => valueOf(entry) === sums[chosen][0]);
}

export function prepareControls(controls, profile) {
	const sampled = sumBy(profile.entries, entry => entry.metric);
	for (const metric of [...profile.metrics.values()].filter(each => sampled.has(each))) {
		const amount = formatWeight(sampled.get(metric).weight, metric);
		controls.metric.add(new Option(`${metric.title} · ${amount}`, metric.title));
	}
	controls.metric.hidden = sampled.size < 2;
	const threads = profile.traces.flatMap(trace => trace.threads);
	for (const name of ['host', 'container'])
		controls[name].hidden = new Set(threads.map(thread => thread[name])).size < 2;
	controls.widths.hidden = !profile.isComparison;
	// Two builds are often run under two names.
	controls.byThread.checked = !profile.isComparison;
}

export function select(controls, profile) {
	const metric = profile.metrics.get(controls.metric.value) || { title: 'CPU time', isTime: true };
	let entries = profile.entries.filter(entry => entry.metric === metric);
	for (const [name, all] of Object.entries(PICKERS)) {
		if (!controls[name].hidden)
			entries = narrow(controls[name], all, entries);
	}
	return { metric, entries, total: sumOf(entries), isComparison: profile.isComparison };
}

// Plain text ignores case. Names are full of brackets and stars, so a pattern needs its slashes.
export function matcher(query) {
	const [, pattern, flags] = /^\/(.+)\/(i?)$/.exec(query) || [];
	try {
		if (pattern) {
			const expression = new RegExp(pattern, flags);
			return text => expression.test(text);
		}
	} catch {
		// A pattern that is half typed is taken as text.
	}
	const lower = query.toLowerCase();
	return text => text.toLowerCase().includes(lower);
}
