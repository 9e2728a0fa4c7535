// The report's panels, and what the pointer and the keys do.
// Names from the user's data reach the page through textContent alone, so they stay text.

const stage = byId("stage"), canvas = byId("map"), marker = byId("marker");
const DENSITY = 2; // Canvas pixels to a CSS pixel: smooths the edges of hexagons.
const state = { layer: null, values: null, view: null, unit: 0, held: false, drag: null, stale: false };

function add(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

const css = (colour) => `rgb(${colour})`;

function wording(layer, value) {
  if (layer.names) return layer.names[value] ?? "none";
  if (Number.isNaN(value)) return "none";
  const rounded = Number(value.toPrecision(layer.digits));
  const extreme = rounded !== 0 && (Math.abs(rounded) < 1e-4 || Math.abs(rounded) >= 1e15);
  return extreme ? rounded.toExponential() : String(rounded);
}

// Panels

const buttons = som.layers.map((layer) =>
  add(byId("layers"), "button", { textContent: layer.title, onclick: () => showLayer(layer) }));

const facts = som.layers.map((layer) => {
  add(byId("facts"), "dt", { textContent: layer.fact });
  return add(byId("facts"), "dd");
});

const lines = som.features.map((layer, index) => {
  add(byId("feature"), "option", { textContent: layer.title, value: index });
  const line = add(byId("weights"), "tr", { onclick: () => showLayer(layer) });
  add(line, "th", { textContent: layer.title, title: layer.title });
  const value = add(line, "td", { className: "value" });
  return { line, value, bar: add(add(line, "td", { className: "bar" }), "div") };
});

function showUnit(unit) {
  state.unit = unit;
  byId("place").textContent = `Row ${Math.floor(unit / som.columns)}, column ${unit % som.columns}`;
  som.layers.forEach((layer, index) => (facts[index].textContent = wording(layer, valueOf(layer, unit))));
  const weights = som.features.map((layer) => valueOf(layer, unit));
  som.features.forEach((layer, index) => {
    lines[index].value.textContent = wording(layer, weights[index]);
    lines[index].bar.style.width = `${100 * fraction(layer, weights[index])}%`;
  });
  if (som.tile) showTile(weights);
  outline(marker, state.view, unit, DENSITY);
}

function showTile(weights) {
  const { side } = som.tile;
  const image = new ImageData(side, side);
  weights.forEach((weight, index) => (image.data[4 * index + 3] = 255 * fraction(som.tile, weight)));
  Object.assign(byId("tile"), { width: side, height: side, hidden: false }).getContext("2d").putImageData(image, 0, 0);
}

function showKey(layer) {
  const key = byId("key");
  const entry = (colour, name) => {
    const item = add(key, "span");
    add(item, "span", { className: "swatch" }).style.background = css(colour);
    add(item, "span", { textContent: name });
  };
  key.replaceChildren();
  if (!layer.names) {
    add(key, "b", { textContent: layer.meaning || layer.title });
    add(key, "span", { textContent: (layer.below ? "≤ " : "") + wording(layer, layer.low) });
    add(key, "span", { className: "ramp" }).style.background = `linear-gradient(90deg, ${som.ramps[layer.ramp].map(css)})`;
    add(key, "span", { textContent: (layer.above ? "≥ " : "") + wording(layer, layer.high) });
    if (layer.blank_zero) entry(NOTHING, "none");
  } else if (layer.note) {
    add(key, "span", { textContent: layer.note });
  } else {
    layer.names.forEach((name, code) => entry(layer.colours[code], name));
  }
}

function showLayer(layer) {
  Object.assign(state, { layer, values: decode(encoded(layer)) });
  const feature = som.features.indexOf(layer);
  buttons.forEach((button, index) => button.setAttribute("aria-pressed", som.layers[index] === layer));
  lines.forEach(({ line }, index) => line.classList.toggle("shown", index === feature));
  byId("feature").selectedIndex = feature + 1;
  showKey(layer);
  repaint();
}

function repaint() {
  if (state.stale) return;
  state.stale = true;
  requestAnimationFrame(() => {
    const { view, layer, values, unit } = state;
    state.stale = false;
    paint(canvas, view, layer, values, view.cell >= 9 * DENSITY);
    if (layer.names) writeNames(canvas, view, layer, values, 9 * DENSITY);
    outline(marker, view, unit, DENSITY);
  });
}

// One plane at a time, so that the page answers the pointer meanwhile.
function showPlanes([index, ...rest]) {
  if (index === undefined) return;
  const layer = som.features[index];
  const figure = add(byId("planes"), "figure", { title: layer.title });
  const plane = add(figure, "canvas", { width: 280, height: Math.min(400, Math.max(30, 280 / aspect)) });
  add(figure, "figcaption", { textContent: layer.title });
  paint(plane, wholeView(plane), layer, decode(encoded(layer)), false);
  figure.onclick = () => {
    showLayer(layer);
    byId("viewer").scrollIntoView({ behavior: "smooth" });
  };
  setTimeout(showPlanes, 0, rest);
}

// Moving about

function fit() {
  for (const each of [canvas, marker]) {
    Object.assign(each, { width: DENSITY * stage.clientWidth, height: DENSITY * stage.clientHeight });
  }
  state.view = wholeView(canvas);
  repaint();
}

function moveTo(x, y, cell) {
  const [left, right, bottom, top] = som.extent;
  state.view = { x: Math.min(right, Math.max(left, x)), y: Math.min(bottom, Math.max(top, y)), cell };
  repaint();
}

// The point (x, y) of the lattice keeps its place on the screen.
function zoom(factor, [x, y]) {
  const { view } = state;
  const whole = wholeView(canvas).cell;
  const cell = Math.min(view.cell * factor, Math.max(whole, 160 * DENSITY));
  if (cell <= whole) return fit();
  moveTo(x + ((view.x - x) * view.cell) / cell, y + ((view.y - y) * view.cell) / cell, cell);
}

function pointed(event) {
  const box = canvas.getBoundingClientRect();
  const x = ((event.clientX - box.left) * canvas.width) / box.width;
  return toLattice(canvas, state.view, x, ((event.clientY - box.top) * canvas.height) / box.height);
}

function hold(held) {
  state.held = held;
  byId("held").hidden = !held;
}

stage.onpointerdown = (event) => {
  state.drag = { grip: pointed(event), x: event.clientX, y: event.clientY, moved: false };
  stage.setPointerCapture(event.pointerId);
};

stage.onpointermove = (event) => {
  const { drag, view } = state;
  const [x, y] = pointed(event);
  if (drag) {
    drag.moved ||= Math.hypot(event.clientX - drag.x, event.clientY - drag.y) > 4;
    if (drag.moved) moveTo(view.x + drag.grip[0] - x, view.y + drag.grip[1] - y, view.cell);
  } else if (!state.held) {
    const unit = unitAt(x, y);
    if (unit >= 0 && unit !== state.unit) showUnit(unit);
  }
};

stage.onpointerup = (event) => {
  const unit = unitAt(...pointed(event));
  if (state.drag && !state.drag.moved) {
    hold(unit >= 0 && !(state.held && unit === state.unit));
    if (unit >= 0) showUnit(unit);
  }
};

stage.onlostpointercapture = () => (state.drag = null);

stage.onwheel = (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(event.deltaY < 0 ? 1.25 : 0.8, pointed(event));
};

stage.onkeydown = (event) => {
  if (event.key === "Escape") hold(false);
  const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
  if (!step) return;
  event.preventDefault();
  const row = Math.floor(state.unit / som.columns) + step[0], column = (state.unit % som.columns) + step[1];
  if (row < 0 || row >= som.rows || column < 0 || column >= som.columns) return;
  showUnit(row * som.columns + column);
  const [x, y] = toCanvas(canvas, state.view, ...centreOf(state.unit));
  if (x < 0 || y < 0 || x > canvas.width || y > canvas.height) moveTo(...centreOf(state.unit), state.view.cell);
};

byId("zoom-in").onclick = () => zoom(2, state.held ? centreOf(state.unit) : [state.view.x, state.view.y]);
byId("zoom-out").onclick = () => zoom(0.5, [state.view.x, state.view.y]);
byId("zoom-fit").onclick = fit;
byId("feature").onchange = ({ target }) => showLayer(som.features[target.value] ?? state.layer);
window.onresize = fit;

const aspect = (som.extent[1] - som.extent[0]) / (som.extent[2] - som.extent[3]);
stage.style.aspectRatio = aspect;
showLayer(som.layers[0]);
fit();
showUnit(0);
showPlanes(som.planes);
