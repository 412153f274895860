// Finding, making and filling elements. Whatever is put in them is only ever text.

export const $ = (id) => document.getElementById(id);
export const all = (selector) => [...document.querySelectorAll(selector)];

export function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text;
}

export function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// One child for each item, made afresh only when the items have changed.
export function fill(id, items, make) {
  const signature = JSON.stringify(items);
  if ($(id).dataset.signature === signature) return;
  $(id).replaceChildren(...items.map(make));
  $(id).dataset.signature = signature;
}
