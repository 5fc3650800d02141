// Views describe elements with h, and patch makes the document match. Elements stay in place from
// one drawing to the next, and with them focus, selection and scrolling. A string only ever becomes text.

import { visible } from './text.js';

const SVG = 'http://www.w3.org/2000/svg';
const drawn = new WeakMap(); // element → its description

/**
 * h('a.big', {href}, ...children). Props are attributes, but for: key, which tells siblings apart;
 * on* handlers; vars, CSS variables; value and checked; and drawn, called with the element after each drawing.
 */
export function h(selector, props, ...children) {
  if (props?.constructor !== Object || props.tag) return h(selector, {}, props, ...children);
  const [tag, ...classes] = selector.split('.');
  return {
    tag,
    props: { ...props, class: [...classes, props.class].filter(Boolean).join(' ') || null },
    children: flatten(children),
  };
}

// What is left out keeps its place as empty text, so that its siblings keep theirs.
const flatten = (children) => children.flat(Infinity).map((c) => (c?.tag ? c : c === 0 || c ? String(c) : ''));

export function patch(parent, children) {
  const identity = (description, place) => `${description?.tag} ${description?.props?.key ?? `#${place}`}`;
  const old = new Map([...parent.childNodes].map((node, i) => [identity(drawn.get(node), i), node]));
  const nodes = children.map((child, i) => {
    const node = old.get(identity(child, i)) ?? create(child, parent);
    old.delete(identity(child, i));
    return node;
  });
  const kept = new Set(nodes);
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();

  let next = parent.firstChild;
  nodes.forEach((node, i) => {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (children[i].tag) update(node, children[i]);
    else if (node.data !== visible(children[i])) node.data = visible(children[i]);
  });
}

function create(child, parent) {
  if (!child.tag) return document.createTextNode('');
  return child.tag === 'svg' || parent.namespaceURI === SVG ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(element, description) {
  const before = drawn.get(element);
  if (before === description) return;
  drawn.set(element, description);
  const { key, vars, value, checked, drawn: after, ...rest } = description.props;
  for (const name in before?.props) if (!(name in description.props)) set(element, name, null);
  for (const name in rest) if (rest[name] !== before?.props[name]) set(element, name, rest[name]);
  for (const name in vars) element.style.setProperty(`--${name}`, vars[name]);
  patch(element, description.children);
  if (value !== undefined && element.value !== String(value)) element.value = value;
  if (checked !== undefined) element.checked = checked;
  after?.(element, !before);
}

function set(element, name, value) {
  // A handler's result is dropped, since a false one would cancel the event.
  if (name.startsWith('on')) element[name] = value && ((event) => void value(event));
  else if (name.startsWith('aria-') && value === false) element.setAttribute(name, 'false');
  else if (value === null || value === undefined || value === false) element.removeAttribute(name);
  else element.setAttribute(name, name === 'title' ? visible(String(value)) : value);
}
