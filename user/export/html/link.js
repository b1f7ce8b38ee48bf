// Keeps what is shown in the page's address, so that a reload or a link shows the same.

// In this order, since each picker's choices follow from those before it.
const LINKED = ['metric', 'host', 'container', 'process', 'view', 'widths', 'search'];

function isDefault(control) {
	if (control.tagName === 'SELECT')
		return control.selectedIndex < 1;
	return ['', 'graph'].includes(control.value);
}

export function writeLink(controls, focus, isComparison) {
	const link = new URLSearchParams();
	for (const name of LINKED.filter(each => !isDefault(controls[each])))
		link.set(name, controls[name].value);
	if (controls.byThread.checked === isComparison)
		link.set('threads', controls.byThread.checked);
	const path = [];
	for (let node = focus; node.parent; node = node.parent)
		path.push(node.func.name);
	path.reverse().forEach(name => link.append('zoom', name));
	try {
		history.replaceState(null, '', `#${link}`);
	} catch {
		// A sandboxed preview has no address to change.
	}
}

// Sets each control that `link` names, and tells `onChange`. Gives the names to zoom along.
export function readLink(link, controls, onChange) {
	const given = new URLSearchParams(link.slice(1));
	if (given.has('threads')) {
		controls.byThread.checked = given.get('threads') === 'true';
		onChange('byThread');
	}
	for (const name of LINKED.filter(each => given.has(each))) {
		const control = controls[name];
		const value = given.get(name);
		if (name === 'search' || [...control].some(choice => choice.value === value))
			control.value = value;
		onChange(name);
	}
	return given.getAll('zoom');
}
