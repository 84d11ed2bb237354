// <sample-view>: a searchable table of samples, and their map if they have coordinates. A search highlights the map.

import { MISSING_COLOR, VIRIDIS, VIRIDIS_STOPS, formatColor, packColor } from "./colors.js";
import { createElement } from "./dom.js";
import { ScatterPlot, computeRange } from "./scatter.js";

const PAGE_SIZE = 15;
const MAX_LEGEND_ENTRIES = 100;

const createSwatch = (color) => createElement("i", { className: "swatch", style: `background: ${formatColor(color)}` });
const formatCell = ({ values, levels, codes }, index) => String((values ? values[index] : levels[codes[index]]) ?? "");
const formatNumber = (value) => value.toLocaleString("en");

class SampleView extends HTMLElement {
  selectedCode = null; // the class of the color column that the legend filters by

  connectedCallback() {
    this.loadPromise ??= this.loadSamples();
  }

  async loadSamples() {
    const response = await fetch(this.dataset.url);
    if (!response.ok) return void (this.querySelector(".row-count").textContent = await response.text());
    const { ids, x, y, columns, palette } = await response.json();
    Object.assign(this, { ids, columns, palette: palette.map(packColor) });
    this.searchInput = this.querySelector("[type=search]");
    this.tableColumns = [{ name: "sample", values: ids }, ...columns.filter((column) => !column.isAlternative)];
    this.rowOrder = ids.map((_, index) => index);
    this.initializeTable();
    if (x && this.querySelector(".map")) this.initializeMap(x, y);
    else this.querySelector(".map")?.remove();
    this.filterRows();
  }

  initializeTable() {
    const headers = this.tableColumns.map((column) => {
      const header = createElement("th", { scope: "col" });
      header.append(createElement("button", { onclick: () => this.sortRows(column, header) }, column.name));
      return header;
    });
    this.querySelector("thead").append(createElement("tr", {}, ...headers));
    this.searchInput.oninput = () => this.filterRows();
    for (const button of this.querySelectorAll("[data-page-offset]")) {
      button.onclick = () => this.showPage(this.pageIndex + Number(button.dataset.pageOffset));
    }
    if (this.ids.length < Number(this.dataset.sampleCount)) {
      const text = `This view has ${formatNumber(this.ids.length)} of the samples. labels.csv has all of them.`;
      this.querySelector(".sample-table").append(createElement("p", { className: "notes" }, text));
    }
  }

  initializeMap(x, y) {
    const tooltip = this.querySelector(".tooltip");
    const onHover = (index, event) => {
      tooltip.hidden = index < 0;
      if (index < 0) return;
      const lines = [...new Set([...this.columns.slice(0, 2), this.colorColumn])].map((column) =>
        createElement("div", {}, `${column.name}: ${formatCell(column, index) || "missing"}`),
      );
      tooltip.replaceChildren(createElement("strong", {}, this.ids[index]), ...lines);
      tooltip.style.translate = `${event.offsetX + 14}px ${event.offsetY + 14}px`;
    };
    const onSelect = (index) => {
      this.searchInput.value = this.ids[index] ?? "";
      this.filterRows(index);
    };
    this.plot = new ScatterPlot(this.querySelector("canvas"), x, y, { onHover, onSelect });
    for (const button of this.querySelectorAll("[data-zoom]")) {
      button.onclick = () => this.plot.handleKey(button.dataset.zoom);
    }
    this.colorSelect = this.querySelector("select");
    this.colorSelect.append(...this.columns.map(({ name }) => createElement("option", { value: name }, name)));
    this.colorSelect.onchange = () => this.setColorColumn(this.colorSelect.value);
    this.setColorColumn("subtype");
  }

  setColorColumn(name) {
    if (!this.plot) return;
    const column = this.columns.find((column) => column.name === name);
    Object.assign(this, { colorColumn: column, selectedCode: null });
    this.colorSelect.value = name;
    const { colors, legend } = column.values ? this.buildContinuousScale(column) : this.buildCategoricalScale(column);
    this.querySelector(".legend").replaceChildren(...legend);
    this.plot.requestDraw({ colors });
    this.filterRows();
  }

  buildContinuousScale({ values }) {
    const [min, max] = computeRange(values);
    const getColor = (value) => (value === null ? MISSING_COLOR : VIRIDIS[Math.round((255 * (value - min)) / (max - min || 1))]);
    const gradient = `background: linear-gradient(to right, ${VIRIDIS_STOPS})`;
    const colorBar = createElement("div", { className: "color-bar", style: gradient });
    const ticks = [min, max].map((limit) => createElement("span", {}, formatNumber(limit)));
    const legend = min <= max ? [colorBar, createElement("div", { className: "color-ticks" }, ...ticks)] : [];
    if (values.includes(null)) legend.push(createElement("div", {}, createSwatch(MISSING_COLOR), "missing"));
    return { colors: Uint32Array.from(values, getColor), legend };
  }

  buildCategoricalScale({ levels, codes }) {
    const counts = new Map();
    for (const code of codes) counts.set(code, (counts.get(code) ?? 0) + 1);
    const listedCodes = [...counts.keys()].sort((a, b) => counts.get(b) - counts.get(a)).slice(0, MAX_LEGEND_ENTRIES);
    const buttons = listedCodes.sort((a, b) => (a < 0) - (b < 0) || a - b).map((code) => {
      const count = createElement("small", {}, formatNumber(counts.get(code)));
      const label = createElement("span", {}, levels[code] ?? "missing");
      const button = createElement("button", { ariaPressed: false }, createSwatch(this.getClassColor(code)), label, count);
      button.onclick = () => {
        this.selectedCode = this.selectedCode === code ? null : code;
        for (const other of buttons) other.ariaPressed = other === button && this.selectedCode !== null;
        this.filterRows();
      };
      return button;
    });
    const omittedCount = counts.size - buttons.length;
    const overflow = omittedCount ? [createElement("small", {}, `and ${formatNumber(omittedCount)} more`)] : [];
    return { colors: Uint32Array.from(codes, (code) => this.getClassColor(code)), legend: [...buttons, ...overflow] };
  }

  getClassColor(code) {
    return code < 0 ? MISSING_COLOR : this.palette[code % this.palette.length];
  }

  /** Return a mask of the samples whose id contains the query, or that have a class with a word that starts with it. */
  matchQuery() {
    const query = this.searchInput.value.trim().toLowerCase();
    this.lowercaseIds ??= this.ids.map((id) => id.toLowerCase());
    const mask = Uint8Array.from(this.lowercaseIds, (id) => id.includes(query));
    for (const { levels, codes } of query ? this.tableColumns.filter((column) => column.levels) : []) {
      const isMatch = levels.map((level) => ` ${level.toLowerCase()}`.includes(` ${query}`));
      codes.forEach((code, index) => isMatch[code] && (mask[index] = 1));
    }
    return mask;
  }

  /** Show the sample at `selectedIndex`, or else the matches of the search. The legend's filter never hides them all. */
  filterRows(selectedIndex = -1) {
    let mask = selectedIndex < 0 ? this.matchQuery() : Uint8Array.from(this.ids, (_, index) => index === selectedIndex);
    this.filterNote = "";
    if (this.selectedCode !== null) {
      const { name, levels, codes } = this.colorColumn;
      const classMask = mask.map((isMatch, index) => isMatch && codes[index] === this.selectedCode);
      const hasMatch = classMask.includes(1);
      this.filterNote = ` ${hasMatch ? "in" : "outside"} ${name} ${levels[this.selectedCode] ?? "missing"}`;
      if (hasMatch) mask = classMask;
    }
    this.visibleRows = this.rowOrder.filter((index) => mask[index]);
    this.plot?.requestDraw({ highlightMask: this.visibleRows.length < mask.length ? mask : null });
    this.showPage(0);
  }

  sortRows({ values, codes }, header) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of header.parentElement.children) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const keys = values ?? codes.map((code) => (code < 0 ? null : code));
    this.rowOrder.sort((a, b) => (keys[a] === null) - (keys[b] === null) || sign * ((keys[a] > keys[b]) - (keys[a] < keys[b])));
    this.filterRows();
  }

  showPage(pageIndex) {
    const { visibleRows, tableColumns, columns: [subtypeColumn] } = this;
    this.pageIndex = Math.max(0, Math.min(pageIndex, Math.ceil(visibleRows.length / PAGE_SIZE) - 1));
    const start = this.pageIndex * PAGE_SIZE;
    const createCell = (column, index) => {
      const swatches = column === subtypeColumn ? [createSwatch(this.getClassColor(column.codes[index]))] : [];
      return createElement("td", {}, ...swatches, formatCell(column, index));
    };
    const createRow = (index) => createElement("tr", {}, ...tableColumns.map((column) => createCell(column, index)));
    const rows = visibleRows.slice(start, start + PAGE_SIZE).map(createRow);
    this.querySelector("tbody").replaceChildren(...rows);
    this.querySelector(".row-count").textContent = visibleRows.length
      ? `${formatNumber(start + 1)}–${formatNumber(start + rows.length)} of ${formatNumber(visibleRows.length)}${this.filterNote}`
      : "No sample matches";
  }
}
customElements.define("sample-view", SampleView);
