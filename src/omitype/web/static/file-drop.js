// <file-drop>: upload the chosen or dropped files, with a row for each until the server has it.

import { createElement } from "./dom.js";

class FileDrop extends HTMLElement {
  constructor() {
    super();
    this.addEventListener("change", ({ target }) => {
      this.uploadFiles([...target.files]);
      target.value = ""; // Otherwise, choosing a corrected file of the same name fires no event.
    });
  }

  uploadFiles(files) {
    for (const failedRow of this.querySelectorAll("li:has(.error)")) failedRow.remove();
    for (const file of files) this.uploadFile(file);
  }

  uploadFile(file) {
    const request = new XMLHttpRequest();
    const progressBar = createElement("progress", { ariaLabel: `Uploading ${file.name}` });
    const removeButton = createElement("button", { className: "secondary", ariaLabel: `Remove ${file.name}` }, "Remove");
    const name = createElement("span", { className: "name" }, createElement("strong", {}, file.name));
    const row = createElement("li", {}, name, progressBar, removeButton);
    const showError = (message) => {
      progressBar.remove();
      row.append(createElement("p", { className: "error", role: "alert" }, message));
    };
    removeButton.onclick = () => {
      request.abort();
      row.remove();
      this.querySelector("input").focus();
    };
    this.querySelector("ul").append(row);
    if (file.size > Number(this.dataset.maxBytes)) return showError(`${file.name}: ${this.dataset.sizeError}`);
    request.upload.onprogress = ({ loaded, total }) => (progressBar.value = loaded / (total || 1));
    request.onload = () => (request.status === 204 ? row.remove() : showError(request.responseText));
    request.onerror = () => showError(`${file.name}: it could not be uploaded. If it is a directory, make a zip of it.`);
    request.open("PUT", `${this.dataset.url}?name=${encodeURIComponent(file.name)}`);
    request.send(file);
  }
}
customElements.define("file-drop", FileDrop);

// A file may be dropped anywhere on a screen that takes files. By default, the browser would navigate to it.
const findDropTarget = () => document.querySelector("[data-screen]:not([hidden]) file-drop:has(input:enabled)");
for (const eventType of ["dragover", "dragleave", "drop"]) {
  addEventListener(eventType, (event) => {
    event.preventDefault();
    findDropTarget()?.classList.toggle("dragover", eventType === "dragover");
    if (eventType === "drop") findDropTarget()?.uploadFiles([...event.dataTransfer.files]);
  });
}
