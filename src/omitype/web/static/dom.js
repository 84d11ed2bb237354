// Create and update elements. Text is always set as text, never parsed as HTML.

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Make the children of `target` equal those of `source`. Matching elements keep their focus, scroll and typed text. */
export function morphChildren(target, source) {
  const getKey = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;
  const unmatchedNodes = Map.groupBy(target.childNodes, getKey);
  // Text nodes are always replaced, so that they never force an element to move, which would blur it.
  const pairs = [...source.childNodes].map((node) => [node, node.dataset && unmatchedNodes.get(getKey(node))?.shift()]);
  for (const nodes of unmatchedNodes.values()) nodes.forEach((node) => node.remove());
  let cursor = target.firstChild;
  for (const [node, match] of pairs) {
    if (match && match === cursor) cursor = cursor.nextSibling;
    else target.insertBefore(match ?? node, cursor);
    if (match) morphElement(match, node);
  }
}

function morphElement(target, source) {
  const isCustomElement = target.localName.includes("-"); // These manage their own children.
  if (isCustomElement || target.isEqualNode(source)) return;
  const { value, checked } = source;
  for (const name of target.getAttributeNames()) {
    if (name !== "open" && !source.hasAttribute(name)) target.removeAttribute(name);
  }
  for (const { name, value } of source.attributes) {
    if (target.getAttribute(name) !== value) target.setAttribute(name, value);
  }
  morphChildren(target, source);
  const isBeingEdited = target === document.activeElement && target.type === "text";
  if (target.matches("input, select") && !isBeingEdited) Object.assign(target, { value, checked });
}
