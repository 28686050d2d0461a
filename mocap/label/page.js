"use strict";
// Every edit is shown at once, and stays queued, in localStorage too, until the server has saved it.
// It carries the value that it replaces as `was`, and the server refuses it if the file now holds another.

const $ = (id) => document.getElementById(id);
const canvas = $("picture");
const RESTART = `Run mocap label for this file again, with --port ${location.port}.`;
const undone = [], done = [], views = [], pictures = new Map(), refusals = new Map();
let saved = null, queue = [], sending = false, fault = "", cameraIndex = 0, target = null;

// An item for each edit, since tabs share the storage. Keys sort in the order of the edits.
const storagePrefix = () => `mocap-label:${saved.id}:`;
let lastEditMs = 0;

function storedEdits() {
  const keys = Object.keys(localStorage).filter((key) => key.startsWith(storagePrefix()));
  return keys.sort().map((key) => JSON.parse(localStorage.getItem(key)));
}

const subject = (edit) => (edit.camera ? `${edit.target} in ${edit.camera}` : edit.target);

/** The saved state, with the queued edits on top. */
function current() {
  const targets = new Map(saved.targets.map((each) => [each.name, each.position_m]));
  const camera = saved.cameras[cameraIndex];
  const clicks = new Map(camera.clicks);
  for (const edit of queue) {
    if (edit.type === "define") targets.set(edit.target, edit.position_m);
    else if (edit.camera !== camera.name) continue;
    else if (edit.pixel) clicks.set(edit.target, edit.pixel);
    else clicks.delete(edit.target);
  }
  return { camera, targets, clicks, predicted: new Map(camera.predicted) };
}

async function send() {
  if (sending) return;
  sending = true;
  const batch = queue.slice(0, 1000);
  try {
    const response = await fetch("edits", { method: "POST", body: JSON.stringify(batch) });
    if (response.ok) {
      const first = !saved;
      saved = await response.json();
      cameraIndex = Math.min(cameraIndex, saved.cameras.length - 1);
      queue = first ? storedEdits() : queue.slice(batch.length);
      for (const edit of batch) localStorage.removeItem(edit.key);
      for (const each of saved.refused) refusals.set(subject(each), each.reason);
      fault = "";
    } else {
      fault = (await response.text()) + (response.status === 404 ? ` ${RESTART}` : "");
    }
  } catch {
    fault = `the server does not answer. ${RESTART}`;
  }
  sending = false;
  if (fault || queue.length) setTimeout(send, fault ? 1000 : 0);
  render();
}

function enqueue(edit) {
  lastEditMs = Math.max(Date.now(), lastEditMs + 1);
  const key = `${storagePrefix()}${lastEditMs}:${crypto.randomUUID()}`;
  queue.push({ ...edit, key });
  localStorage.setItem(key, JSON.stringify(queue.at(-1)));
  refusals.delete(subject(edit));
  render();
  send();
}

/** `field` names the edit's new value. */
function change(edit, field) {
  done.push([edit, { ...edit, [field]: edit.was, was: edit[field] }]);
  undone.length = 0;
  enqueue(edit);
}

function place(pixel) {
  const { camera, clicks } = current();
  if (target === null) return;
  const rounded = pixel?.map((each) => Math.round(each * 100) / 100) ?? null;
  change({ type: "click", camera: camera.name, picture: camera.picture, target, pixel: rounded, was: clicks.get(target) ?? null }, "pixel");
}

function travel(from, to, side) {
  const step = from.pop();
  if (!step) return;
  to.push(step);
  const edit = step[side];
  if (edit.camera) cameraIndex = Math.max(saved.cameras.findIndex((each) => each.name === edit.camera), 0);
  target = edit.target;
  enqueue(edit);
}

function stepTarget(by, skipClicked = false) {
  const { targets, clicks } = current(), names = [...targets.keys()], at = names.indexOf(target);
  const order = names.map((_, i) => names[(at + by * (i + 1) + names.length) % names.length]);
  target = order.find((name) => !skipClicked || !clicks.has(name)) ?? target;
}

/** Screen = picture * scale + offset, where the first pixel's centre is (0, 0) of the picture. */
function view() {
  if (!views[cameraIndex]) {
    const [width, height] = saved.cameras[cameraIndex].size;
    const scale = Math.min(canvas.clientWidth / width, canvas.clientHeight / height);
    views[cameraIndex] = { scale, x: (canvas.clientWidth - (width - 1) * scale) / 2, y: (canvas.clientHeight - (height - 1) * scale) / 2 };
  }
  return views[cameraIndex];
}

function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const now = view(), gain = Math.min(Math.max(now.scale * factor, 0.05), 60) / now.scale;
  Object.assign(now, { scale: now.scale * gain, x: x - (x - now.x) * gain, y: y - (y - now.y) * gain });
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function render() {
  $("status").className = fault ? "unsaved" : "";
  $("status").textContent = fault ? `Not saved yet, but kept in this browser: ${fault}` : queue.length ? "Saving" : `Saved in ${saved.file}`;
  $("refused").replaceChildren(...[...refusals].map(([what, reason]) => element("p", `Your edit of ${what} was not applied: ${reason}.`)));
  if (!saved) return;
  const state = current(), { camera, targets, clicks, predicted } = state;
  if (!targets.has(target)) target = [...targets.keys()].find((name) => !clicks.has(name)) ?? [...targets.keys()][0] ?? null;
  $("cameras").replaceChildren(...saved.cameras.map((each, index) => {
    const button = element("button", `${each.name} (${each.clicks.length})`, index === cameraIndex ? "current" : "");
    button.onclick = () => { cameraIndex = index; target = null; render(); };
    return button;
  }));
  const misses = [];
  $("targets").replaceChildren(...[...targets].map(([name, position]) => {
    const click = clicks.get(name), expected = predicted.get(name), row = element("tr", "", name === target ? "current" : "");
    const miss = click && expected ? Math.hypot(click[0] - expected[0], click[1] - expected[1]) : null;
    if (miss !== null) misses.push(miss);
    const verdict = miss !== null ? `${miss.toFixed(1)} px` : click ? "clicked" : "";
    row.append(element("td", name), element("td", position?.join(", ") ?? ""), element("td", verdict, miss > camera.wrong_px ? "wrong" : ""));
    row.onclick = () => { target = name; render(); };
    return row;
  }));
  const rms = Math.sqrt(misses.reduce((sum, each) => sum + each * each, 0) / misses.length);
  $("solved").textContent = misses.length
    ? `Solved: ${rms.toFixed(1)} px RMS${camera.guessed ? ", with a guessed lens" : ""}.`
    : `Click ${camera.guessed ? 6 : 4} measured targets, off one line, to solve this camera.`;
  draw(state);
}

function draw({ camera, clicks, predicted }) {
  const { scale, x, y } = view(), pen = canvas.getContext("2d");
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = canvas.clientHeight * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.imageSmoothingEnabled = scale < 4;
  const src = `${cameraIndex}.png?${camera.picture}`;
  if (!pictures.has(src)) pictures.set(src, Object.assign(new Image(), { src, onload: render, onerror: () => pictures.delete(src) }));
  if (pictures.get(src).naturalWidth) {
    pen.drawImage(pictures.get(src), x - scale / 2, y - scale / 2, camera.size[0] * scale, camera.size[1] * scale);
  }
  Object.assign(pen, { font: "13px system-ui", lineWidth: 1.5, shadowColor: "black", shadowBlur: 3 });
  for (const name of new Set([...predicted.keys(), ...clicks.keys()])) {
    const [click, expected] = [clicks.get(name), predicted.get(name)].map((p) => p && [p[0] * scale + x, p[1] * scale + y]);
    pen.strokeStyle = pen.fillStyle = name === target ? "#ffd400" : click ? "#3f6" : "#6cf";
    pen.beginPath();
    if (expected) pen.arc(...expected, 6, 0, 7);
    if (click) {
      if (expected) { pen.moveTo(...expected); pen.lineTo(...click); }
      pen.moveTo(click[0] - 10, click[1]); pen.lineTo(click[0] + 10, click[1]);
      pen.moveTo(click[0], click[1] - 10); pen.lineTo(click[0], click[1] + 10);
    }
    pen.stroke();
    pen.fillText(name, (click ?? expected)[0] + 9, (click ?? expected)[1] - 7);
  }
}

let press = null;
canvas.onpointerdown = (event) => {
  document.activeElement.blur();
  canvas.setPointerCapture(event.pointerId);
  press = saved && { ...view(), from: [event.offsetX, event.offsetY], dragged: event.button !== 0 };
};
canvas.onpointermove = (event) => {
  if (!press) return;
  const dx = event.offsetX - press.from[0], dy = event.offsetY - press.from[1];
  press.dragged ||= Math.hypot(dx, dy) > 4;
  if (press.dragged) { Object.assign(view(), { x: press.x + dx, y: press.y + dy }); draw(current()); }
};
canvas.onpointerup = () => {
  if (press && !press.dragged) {
    const pixel = [(press.from[0] - press.x) / press.scale, (press.from[1] - press.y) / press.scale];
    if (pixel.every((each, axis) => each >= -0.5 && each <= current().camera.size[axis] - 0.5)) {
      place(pixel);
      stepTarget(1, true);
      render();
    }
  }
  press = null;
};
canvas.onwheel = (event) => {
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
  draw(current());
};

const undo = () => travel(done, undone, 1), redo = () => travel(undone, done, 0);
const stepCamera = (by) => { cameraIndex = (cameraIndex + by + saved.cameras.length) % saved.cameras.length; target = null; };
function nudge(dx, dy, event) {
  const click = current().clicks.get(target), step = event.shiftKey ? 0.2 : 1;
  if (click) place([click[0] + dx * step, click[1] + dy * step]);
}
const KEYS = {
  n: () => stepTarget(1), p: () => stepTarget(-1), "]": () => stepCamera(1), "[": () => stepCamera(-1),
  "+": () => zoom(1.5), "=": () => zoom(1.5), "-": () => zoom(1 / 1.5), 0: () => delete views[cameraIndex],
  delete: () => place(null), backspace: () => place(null),
  arrowleft: (e) => nudge(-1, 0, e), arrowright: (e) => nudge(1, 0, e), arrowup: (e) => nudge(0, -1, e), arrowdown: (e) => nudge(0, 1, e),
  "ctrl+z": (e) => (e.shiftKey ? redo() : undo()), "ctrl+y": redo,
};
document.onkeydown = (event) => {
  const action = KEYS[((event.ctrlKey && !event.altKey) || event.metaKey ? "ctrl+" : "") + event.key.toLowerCase()];
  if (!action || !saved || event.target.tagName === "INPUT") return;
  event.preventDefault();
  action(event);
  render();
};
$("undo").onclick = undo;
$("redo").onclick = redo;
$("remove").onclick = () => place(null);
$("define").oninput = (event) => event.currentTarget.elements.x.setCustomValidity("");
$("define").onsubmit = (event) => {
  event.preventDefault();
  const fields = event.target.elements, typed = ["x", "y", "z"].map((axis) => fields[axis].value.trim().replace(",", "."));
  const { targets } = current(), name = fields.target.value.normalize("NFKC").replace(/\s+/g, " ").trim();
  if (typed.some(Boolean) && !typed.every((each) => each && Math.abs(each) < 1e6)) {
    fields.x.setCustomValidity("Give three numbers, or none.");
    return event.target.reportValidity();
  }
  if (!name) return;
  target = [...targets.keys()].find((each) => each.toLowerCase() === name.toLowerCase()) ?? name;
  if (typed[0] || !targets.has(target)) {
    change({ type: "define", target, position_m: typed[0] ? typed.map(Number) : null, was: targets.get(target) ?? null }, "position_m");
  }
  event.target.reset();
  render();
};
onresize = () => { views.length = 0; render(); };
onbeforeunload = (event) => { if (queue.length) event.preventDefault(); };
send();
