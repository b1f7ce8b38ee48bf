// Builds elements. Text from a trace enters the page only as text nodes, never as markup.

export function byId(id) {
	return document.getElementById(id);
}

export function element(tag, className, ...children) {
	const made = document.createElement(tag);
	if (className)
		made.className = className;
	made.append(...children);
	return made;
}

export function code(text) {
	return element('span', 'code', text);
}

export function swatch(color) {
	const made = element('span', 'swatch');
	made.style.background = color;
	return made;
}
