// Elements and gestures. Strings always become text nodes.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
export function html(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

/** @type {(tag: string, attributes?: Attributes, ...children: (Node | string)[]) => SVGElement} */
export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @type {(label: string, title: string, action: () => unknown) => HTMLButtonElement} */
export function button(label, title, action) {
  const element = html("button", { type: "button", title }, label);
  element.addEventListener("click", action);
  return element;
}

/** @type {(...children: (Node | string)[]) => HTMLElement} */
export const row = (...children) => html("div", { class: "reins-row" }, ...children);

/**
 * A list that acts on the item chosen, then shows its label again.
 * @type {(label: string, items: string[], choose: (item: string) => void) => HTMLSelectElement}
 */
export function menu(label, items, choose) {
  const options = items.map((item) => html("option", {}, item));
  const element = html("select", { "aria-label": label }, html("option", { hidden: "" }, label), ...options);
  element.addEventListener("change", () => {
    choose(element.value);
    element.selectedIndex = 0;
  });
  return element;
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** @type {(value: number, step: number) => number} */
export const snap = (value, step) => Number((Math.round(value / step) * step).toFixed(3));

/** @typedef {{ move?: (at: XY, event: PointerEvent) => void, end?: () => void }} Drag */

/** A drawing surface whose units are the node's own pixels, at any zoom of the graph. */
export class Stage {
  picture = svg("svg");
  element = html("div", { class: "reins-stage" }, this.picture);
  dragging = false;

  /** @param {(at: XY, event: PointerEvent) => Drag | undefined} press */
  constructor(press) {
    this.element.addEventListener("contextmenu", (event) => {
      event.preventDefault();
      event.stopPropagation();
    });
    this.element.addEventListener("pointerdown", (event) => {
      const drag = event.button === 0 && !this.dragging && press(this.locate(event), event);
      if (drag) this.#follow(drag, event.pointerId);
    });
  }

  /** @param {Drag} drag @param {number} pointer */
  #follow(drag, pointer) {
    const done = new AbortController();
    const options = { signal: done.signal };
    const end = () => {
      done.abort();
      this.dragging = false;
      drag.end?.();
    };
    this.dragging = true;
    this.element.setPointerCapture(pointer);
    this.element.addEventListener("pointermove", (event) => drag.move?.(this.locate(event), event), options);
    // On the window, because the node may be removed in mid-drag.
    for (const name of ["pointerup", "pointercancel"])
      window.addEventListener(name, end, { ...options, capture: true });
  }

  /** @returns {XY} */
  get size() {
    return [this.element.clientWidth, this.element.clientHeight];
  }

  /** @param {MouseEvent} event @returns {XY} */
  locate(event) {
    const box = this.element.getBoundingClientRect();
    const zoom = box.width / this.element.clientWidth;
    return [(event.clientX - box.left) / zoom, (event.clientY - box.top) / zoom];
  }
}
