// The report's data and geometry, and painting on a canvas.
// Painting and pointing both go through unitAt, so they cannot disagree about where a unit is.
"use strict";

const byId = (id) => document.getElementById(id);
const som = JSON.parse(byId("description").textContent);
const NOTHING = som.nothing;

// Each layer's values stay as base64 text until it is painted: a large map opens at once.
const texts = [];
const encoded = (layer) => (texts[layer.array] ??= byId(`array-${layer.array}`).textContent);

function decode(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Float32Array(bytes.buffer);
}

function valueOf(layer, unit) {
  const start = Math.floor(unit / 3) * 16; // Three numbers make exactly 16 characters.
  return layer.origin + layer.step * decode(encoded(layer).slice(start, start + 16))[unit % 3];
}

const fraction = (layer, value) =>
  layer.high > layer.low ? Math.min(1, Math.max(0, (value - layer.low) / (layer.high - layer.low))) : 0.5;

function colourOf(layer, value) {
  if (Number.isNaN(value) || (layer.blank_zero && value === 0)) return NOTHING;
  if (layer.names) return value < 0 ? NOTHING : layer.colours[value];
  return som.ramps[layer.ramp][Math.min(255, Math.floor(256 * fraction(layer, value)))];
}

const shiftOf = (row) => (row & 1 ? som.shift : 0);

function centreOf(unit) {
  const row = Math.floor(unit / som.columns);
  return [(unit % som.columns) + shiftOf(row), row * som.pitch];
}

// The unit whose cell holds the point (x, y) of the lattice, or -1.
function unitAt(x, y) {
  let row = Math.floor(y / som.pitch);
  let column = Math.round(x - shiftOf(row));
  const below = Math.round(x - shiftOf(row + 1));
  const dx = x - column - shiftOf(row), dy = y - row * som.pitch;
  const ex = x - below - shiftOf(row + 1), ey = dy - som.pitch;
  if (ex * ex + ey * ey < dx * dx + dy * dy) {
    row += 1;
    column = below;
  }
  return row < 0 || row >= som.rows || column < 0 || column >= som.columns ? -1 : row * som.columns + column;
}

// A view says which point of the lattice is in the middle of a canvas, and how many pixels a unit spans.
function wholeView(canvas) {
  const [left, right, bottom, top] = som.extent;
  const cell = 0.98 * Math.min(canvas.width / (right - left), canvas.height / (bottom - top));
  return { x: (left + right) / 2, y: (top + bottom) / 2, cell };
}

const toLattice = (canvas, view, x, y) =>
  [view.x + (x - canvas.width / 2) / view.cell, view.y + (y - canvas.height / 2) / view.cell];

const toCanvas = (canvas, view, x, y) =>
  [canvas.width / 2 + (x - view.x) * view.cell, canvas.height / 2 + (y - view.y) * view.cell];

// Cells are parted by white lines: all of them if `ruled`, and otherwise only different classes.
function paint(canvas, view, layer, values, ruled) {
  const { width, height } = canvas;
  const context = canvas.getContext("2d");
  const image = context.createImageData(width, height);
  const pixels = image.data;
  const above = new Int32Array(width).fill(-1);
  const [left, top] = toLattice(canvas, view, 0.5, 0.5);
  const bordered = layer.names && view.cell >= 6;
  const opacity = (unit, other) =>
    other === unit || other < 0 ? 255 : bordered && values[unit] !== values[other] ? 0 : ruled ? 170 : 255;
  for (let y = 0; y < height; y++) {
    let before = -1, colour = NOTHING;
    for (let x = 0; x < width; x++) {
      const unit = unitAt(left + x / view.cell, top + y / view.cell);
      if (unit >= 0) {
        if (unit !== before) colour = colourOf(layer, layer.origin + layer.step * values[unit]);
        const at = 4 * (y * width + x);
        pixels[at] = colour[0];
        pixels[at + 1] = colour[1];
        pixels[at + 2] = colour[2];
        pixels[at + 3] = Math.min(opacity(unit, before), opacity(unit, above[x]));
      }
      above[x] = before = unit;
    }
  }
  context.putImageData(image, 0, 0);
}

// Writes its class in each visible cell that has room for the name in letters `smallest` pixels high.
function writeNames(canvas, view, layer, values, smallest) {
  if (view.cell < 1.2 * smallest) return;
  const context = canvas.getContext("2d");
  const size = Math.min(Math.max(smallest, 0.3 * view.cell), 1.6 * smallest);
  Object.assign(context, { font: `${size}px system-ui, sans-serif`, textAlign: "center", textBaseline: "middle" });
  const [left, top] = toLattice(canvas, view, 0, 0);
  const [right, bottom] = toLattice(canvas, view, canvas.width, canvas.height);
  for (let row = Math.max(0, Math.floor(top / som.pitch)); row < Math.min(som.rows, bottom / som.pitch + 1); row++) {
    for (let column = Math.max(0, Math.floor(left)); column < Math.min(som.columns, right + 1); column++) {
      const unit = row * som.columns + column;
      const name = layer.names[values[unit]];
      if (name === undefined || context.measureText(name).width > 0.95 * view.cell) continue;
      context.fillStyle = layer.inks[values[unit]];
      context.fillText(name, ...toCanvas(canvas, view, ...centreOf(unit)));
    }
  }
}

// Rings one unit, in white on black so that the ring shows on every colour.
function outline(canvas, view, unit, thickness) {
  const context = canvas.getContext("2d");
  const [x, y] = toCanvas(canvas, view, ...centreOf(unit));
  const size = Math.max(view.cell, 8 * thickness);
  context.clearRect(0, 0, canvas.width, canvas.height);
  context.beginPath();
  for (const [dx, dy] of som.corners) context.lineTo(x + dx * size, y + dy * size);
  context.closePath();
  for (const [strokeStyle, lineWidth] of [["black", 4 * thickness], ["white", 2 * thickness]]) {
    Object.assign(context, { strokeStyle, lineWidth }).stroke();
  }
}
