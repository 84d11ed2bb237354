// A scatter plot on a canvas, with pan and zoom by pointer or keyboard.

import { DIMMED_COLOR, formatColor } from "./colors.js";

// With more points than this, they are written directly into ImageData, which is much faster than paths.
const MAX_PATH_POINTS = 4000;
const HIT_RADIUS = 12;
const PAN_OFFSETS = { ArrowLeft: [40, 0], ArrowRight: [-40, 0], ArrowUp: [0, 40], ArrowDown: [0, -40] };
const ZOOM_FACTORS = { "+": 1.4, "=": 1.4, "-": 1 / 1.4 };

export class ScatterPlot {
  /** `onHover` and `onSelect` receive a point's index in `x` and `y`, or -1. */
  constructor(canvas, x, y, { onHover, onSelect }) {
    Object.assign(this, { canvas, context: canvas.getContext("2d"), highlightMask: null });
    [this.x, this.y] = [x, y].map(normalizeCoordinates);
    this.drawOrder = createPermutation(x.length); // In file order, later groups would cover earlier ones.
    this.handleKey("0");
    new ResizeObserver(() => this.requestDraw()).observe(canvas);

    let dragDistance = 0;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      dragDistance = 0;
    };
    canvas.onpointermove = (event) => {
      if (event.buttons) {
        dragDistance += Math.hypot(event.movementX, event.movementY);
        this.panBy(event.movementX, event.movementY);
      }
      onHover(event.buttons ? -1 : this.findNearestPoint(event.offsetX, event.offsetY), event);
    };
    canvas.onpointerleave = () => onHover(-1);
    canvas.onclick = (event) => {
      if (dragDistance < 4) onSelect(this.findNearestPoint(event.offsetX, event.offsetY));
    };
    canvas.onkeydown = (event) => {
      if (!(event.ctrlKey || event.metaKey || event.altKey) && this.handleKey(event.key)) event.preventDefault();
    };
    canvas.onwheel = (event) => {
      if (!event.ctrlKey && document.activeElement !== canvas) return; // The wheel scrolls the page.
      event.preventDefault();
      this.zoomBy(Math.exp(-event.deltaY / 300), event.offsetX / canvas.clientWidth, event.offsetY / canvas.clientHeight);
    };
  }

  /** Apply the key's action, and return whether it has one. */
  handleKey(key) {
    if (key in PAN_OFFSETS) this.panBy(...PAN_OFFSETS[key]);
    else if (key in ZOOM_FACTORS) this.zoomBy(ZOOM_FACTORS[key], 0.5, 0.5);
    else if (key === "0") this.requestDraw({ scale: 1, left: 0, top: 0 });
    else return false;
    return true;
  }

  // `left`, `top`, `anchorX` and `anchorY` are fractions of the canvas' width and height.
  panBy(deltaX, deltaY) {
    const { clientWidth, clientHeight } = this.canvas;
    this.requestDraw({ left: this.left + deltaX / clientWidth, top: this.top + deltaY / clientHeight });
  }

  zoomBy(factor, anchorX, anchorY) {
    const scale = Math.min(500, Math.max(0.5, this.scale * factor));
    const ratio = scale / this.scale;
    this.requestDraw({ scale, left: anchorX - (anchorX - this.left) * ratio, top: anchorY - (anchorY - this.top) * ratio });
  }

  /** Update `colors`, `highlightMask` (null for all points) or the viewport, and draw in the next frame. */
  requestDraw(changes) {
    Object.assign(this, changes);
    this.frameRequest ??= requestAnimationFrame(() => {
      this.frameRequest = null;
      if (this.colors && this.canvas.clientWidth) this.drawPoints();
    });
  }

  findNearestPoint(pixelX, pixelY) {
    const { x, y, scale, left, top, canvas: { clientWidth: width, clientHeight: height } } = this;
    let [nearestIndex, minSquaredDistance] = [-1, HIT_RADIUS ** 2];
    for (let index = 0; index < x.length; index++) {
      const squaredDistance =
        ((left + x[index] * scale) * width - pixelX) ** 2 + ((top + (1 - y[index]) * scale) * height - pixelY) ** 2;
      if (squaredDistance < minSquaredDistance) [nearestIndex, minSquaredDistance] = [index, squaredDistance];
    }
    return nearestIndex;
  }

  drawPoints() {
    const { canvas, x, y, drawOrder, highlightMask, colors, scale, left, top } = this;
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const renderer = x.length > MAX_PATH_POINTS ? this.createPixelRenderer(width, height) : this.createPathRenderer(width, height);
    const drawLayer = (maskValue, pointCount) => {
      const radius = devicePixelRatio * Math.min(5.5, Math.max(1, 80 * Math.sqrt(scale / pointCount)));
      const drawPoint = renderer.createPainter(radius);
      for (const index of drawOrder) {
        if ((highlightMask ? highlightMask[index] : 1) !== maskValue) continue;
        const color = maskValue ? colors[index] : DIMMED_COLOR;
        drawPoint((left + x[index] * scale) * width, (top + (1 - y[index]) * scale) * height, color);
      }
    };
    if (highlightMask) drawLayer(0, x.length);
    drawLayer(1, highlightMask ? highlightMask.reduce((sum, flag) => sum + flag, 1) : x.length);
    renderer.flush?.();
  }

  createPathRenderer(width, height) {
    const { context } = this;
    context.clearRect(0, 0, width, height);
    Object.assign(context, { strokeStyle: "white", lineWidth: 0.75 * devicePixelRatio });
    const createPainter = (radius) => (pixelX, pixelY, color) => {
      context.fillStyle = formatColor(color);
      context.beginPath();
      context.arc(pixelX, pixelY, radius, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    };
    return { createPainter };
  }

  createPixelRenderer(width, height) {
    if (this.image?.width !== width || this.image.height !== height) this.image = new ImageData(width, height);
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    const createPainter = (radius) => {
      const [margin, diskOffsets] = [Math.ceil(radius), []];
      for (let row = -margin; row <= margin; row++) {
        for (let column = -margin; column <= margin; column++) {
          if (Math.hypot(row, column) <= radius) diskOffsets.push(row * width + column);
        }
      }
      return (pixelX, pixelY, color) => {
        if (!(pixelX >= margin && pixelX < width - margin && pixelY >= margin && pixelY < height - margin)) return;
        const centerOffset = (pixelY | 0) * width + (pixelX | 0);
        for (const offset of diskOffsets) pixels[centerOffset + offset] = color;
      };
    };
    return { createPainter, flush: () => this.context.putImageData(this.image, 0, 0) };
  }
}

export function computeRange(values) {
  let [min, max] = [Infinity, -Infinity];
  for (const value of values) if (value !== null) [min, max] = [Math.min(min, value), Math.max(max, value)];
  return [min, max];
}

/** Map the values linearly onto 0.05 to 0.95, and null to NaN. */
function normalizeCoordinates(values) {
  const [min, max] = computeRange(values);
  const toFraction = (value) => (max > min ? (value - min) / (max - min) : 0.5);
  return Float32Array.from(values, (value) => (value === null ? NaN : 0.05 + 0.9 * toFraction(value)));
}

/** Return a fixed pseudorandom permutation, by a Fisher-Yates shuffle with the MINSTD generator. */
function createPermutation(length) {
  const permutation = Uint32Array.from({ length }, (_, index) => index);
  for (let index = length - 1, state = 1; index > 0; index--) {
    state = (state * 48271) % 2147483647;
    const swapIndex = state % (index + 1);
    [permutation[index], permutation[swapIndex]] = [permutation[swapIndex], permutation[index]];
  }
  return permutation;
}
