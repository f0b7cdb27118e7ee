// The site from above, on a plain canvas. report/maps/site_map.py makes the content.
(function () {
  const root = document.getElementById("map");
  const site = JSON.parse(root.querySelector("script").textContent);
  const [canvas, legend, tip, choices] = ["canvas", ".legend", ".tip", ".views"].map((part) => root.querySelector(part));
  const unpack = (text, Kind) => new Kind(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  const [x, y, velocity] = [site.x, site.y, site.velocity].map((text) => unpack(text, Float32Array));
  const [level, health, rank] = [unpack(site.level, Uint8Array), unpack(site.health, Uint8Array), unpack(site.rank, Uint32Array)];
  const INK = "#1c2530", ONSET = "#7a1fa2", MOST_SHAPES = 3000, ARROW_CELL_PX = 22, MOST_LABELS = 30, LARGEST_ZOOM = 5000;
  const pen = canvas.getContext("2d"), picture = new Image();
  const whole = [0, 0, x.reduce((a, b) => Math.max(a, b)), y.reduce((a, b) => Math.max(a, b))];
  const arrowPx = x.length > 25 ? 45 : 60;
  let view, members, width, height, scale, fitted, east, north, box = whole, queued = false, drag = null;
  const across = (metres) => width / 2 + (metres - east) * scale;
  const down = (metres) => height / 2 - (metres - north) * scale;
  const inView = (i) => Math.abs(x[i] - east) * scale < width / 2 + 12 && Math.abs(y[i] - north) * scale < height / 2 + 12;

  const CORNERS = {
    up: [[0, -1.25], [1.15, 0.85], [-1.15, 0.85]],
    down: [[0, 1.25], [1.15, -0.85], [-1.15, -0.85]],
    diamond: [[0, -1.25], [1.25, 0], [0, 1.25], [-1.25, 0]],
    square: [[-1, -1], [1, -1], [1, 1], [-1, 1]],
  };
  function mark(on, key, px, py, radius) {
    on.beginPath();
    if (key.shape === "dot") on.arc(px, py, radius, 0, 7);
    else if (key.shape === "cross") for (const way of [1, -1]) on.moveTo(px - radius, py - way * radius), on.lineTo(px + radius, py + way * radius);
    else for (const [dx, dy] of CORNERS[key.shape]) on.lineTo(px + dx * radius, py + dy * radius);
    on.closePath();
    on.fillStyle = key.colour;
    on.fill();
    [on.strokeStyle, on.lineWidth] = key.shape === "cross" ? [key.colour, Math.min(2, radius)] : [INK, 0.6];
    if (key.shape === "cross" || radius > 3.5) on.stroke();
  }

  function label(text, px, py, colour = INK) {
    [pen.strokeStyle, pen.lineWidth, pen.fillStyle] = ["#fff", 3, colour];
    pen.strokeText(text, px, py);
    pen.fillText(text, px, py);
  }

  // Too many for shapes: squares set pixel by pixel, which is many times quicker.
  const sheet = document.createElement("canvas");
  function stipple(stations, colour, size) {
    [sheet.width, sheet.height] = [width, height];
    const image = new ImageData(width, height), pixels = new Uint32Array(image.data.buffer), side = Math.round(2 * size);
    const [ink] = new Uint32Array(Uint8Array.from([1, 3, 5, 7], (at) => parseInt(`${colour}ff`.substr(at, 2), 16)).buffer);
    for (const i of stations) {
      const left = Math.round(across(x[i]) - size), top = Math.round(down(y[i]) - size);
      for (let row = Math.max(top, 0); row < Math.min(top + side, height); row++)
        for (let column = Math.max(left, 0); column < Math.min(left + side, width); column++) pixels[row * width + column] = ink;
    }
    sheet.getContext("2d").putImageData(image, 0, 0);
    pen.drawImage(sheet, 0, 0);
  }

  function drawStations() {
    const shown = members.map((own) => own.filter(inView)), count = shown.reduce((sum, own) => sum + own.length, 0);
    const radius = Math.min(5.5, Math.max(0.8, 0.17 * Math.sqrt((width * height) / (count + 1))));
    view.keys.forEach((key, at) => {
      const size = radius + key.grade * Math.min(0.9, 0.4 + radius / 6);
      if (shown[at].length > MOST_SHAPES) stipple(shown[at], key.colour, size);
      else for (let n = shown[at].length - 1; n >= 0; n--) mark(pen, key, across(x[shown[at][n]]), down(y[shown[at][n]]), size);
    });
    for (const [stations, colour, dash] of [[site.ringed, ONSET, []], [site.faulty, "#66717e", [2, 3]]]) {
      [pen.strokeStyle, pen.lineWidth] = [colour, 2];
      pen.setLineDash(dash);
      for (const i of stations) pen.beginPath(), pen.arc(across(x[i]), down(y[i]), radius + (dash.length ? 3.5 : 7), 0, 7), pen.stroke();
    }
    pen.setLineDash([]);
    return count <= MOST_LABELS ? shown.flatMap((own) => [...own]).sort((a, b) => a - b) : [];
  }

  function drawArrows() {
    [pen.strokeStyle, pen.fillStyle, pen.lineWidth] = [INK, INK, 1.3];
    const cells = new Set(); // in a crowd, only the longest arrow of each cell
    for (const [i, dx, dy] of site.arrows) {
      const cell = [x[i], y[i]].map((metres) => Math.floor((metres * scale) / ARROW_CELL_PX)).join();
      if (!inView(i) || (x.length > MOST_LABELS && cells.has(cell))) continue;
      cells.add(cell);
      const length = arrowPx * Math.hypot(dx, dy), head = Math.min(7, length / 2);
      pen.save();
      pen.translate(across(x[i]), down(y[i]));
      pen.rotate(Math.atan2(-dy, dx));
      pen.beginPath(), pen.moveTo(0, 0), pen.lineTo(length - head, 0), pen.stroke();
      pen.beginPath(), pen.moveTo(length, 0), pen.lineTo(length - head, head / 2), pen.lineTo(length - head, -head / 2), pen.fill();
      pen.restore();
    }
  }

  function drawGroups(taken) {
    for (const { corners, onset } of site.outlines) {
      // The outline stands a few pixels off the stations, so that it hides none.
      const centre = [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
      pen.beginPath();
      if (corners.length < 3) pen.arc(across(centre[0]), down(centre[1]), 10 + scale * Math.hypot(corners[0][0] - centre[0], corners[0][1] - centre[1]), 0, 7);
      else for (const [cx, cy] of corners) {
        const angle = Math.atan2(cy - centre[1], cx - centre[0]);
        pen.lineTo(across(cx) + 11 * Math.cos(angle), down(cy) - 11 * Math.sin(angle));
      }
      pen.closePath();
      pen.setLineDash([]);
      [pen.strokeStyle, pen.lineWidth] = ["#fff", 5];
      pen.stroke();
      [pen.strokeStyle, pen.lineWidth] = onset ? [ONSET, 3] : [INK, 1.4];
      pen.setLineDash(onset ? [] : [5, 3]);
      pen.stroke();
    }
    pen.setLineDash([]);
    pen.font = "bold 14px sans-serif";
    for (const { rank, corners, onset } of site.outlines) {
      const [cx, cy] = corners.reduce((top, corner) => (corner[1] > top[1] ? corner : top));
      place(String(rank), [[across(cx), down(cy) - 22]], taken, onset ? ONSET : INK);
    }
  }

  // A label takes the first of its spots that no earlier one covers.
  function place(text, spots, taken, colour) {
    const half = pen.measureText(text).width / 2 + 2;
    for (const [wanted, py] of spots) {
      const px = wanted > 0 && wanted < width ? Math.min(Math.max(wanted, half), width - half) : wanted;
      if (taken.some(([tx, ty, reach]) => Math.abs(tx - px) < reach + half && Math.abs(ty - py) < 14)) continue;
      taken.push([px, py, half]);
      return label(text, px, py, colour);
    }
  }

  function drawScale() {
    const power = 10 ** Math.floor(Math.log10(120 / scale));
    const metres = power * [5, 2, 1].find((digit) => digit * power * scale <= 120.001);
    pen.fillStyle = INK;
    pen.fillRect(14, height - 14, metres * scale, 3);
    label(metres >= 1000 ? `${metres / 1000} km` : `${+metres.toPrecision(1)} m`, 14 + (metres * scale) / 2, height - 24);
  }

  function draw(density = devicePixelRatio) {
    queued = false;
    [canvas.width, canvas.height] = [width * density, height * density];
    pen.scale(density, density);
    if (picture.naturalWidth) {
      const [a, b, c] = site.image.corners.map(([cx, cy]) => [across(cx), down(cy)]);
      pen.save();
      pen.transform(b[0] - a[0], b[1] - a[1], c[0] - a[0], c[1] - a[1], ...a);
      pen.globalAlpha = 0.6;
      pen.drawImage(picture, 0, 0, 1, 1);
      pen.restore();
    }
    Object.assign(pen, { textAlign: "center", textBaseline: "middle", lineJoin: "round" });
    const named = drawStations(), taken = [];
    drawArrows();
    drawGroups(taken);
    pen.font = "12px sans-serif";
    for (const i of named) place(site.names[i], [-20, 20, -34, 34].map((dy) => [across(x[i]), down(y[i]) + dy]), taken);
    drawScale();
    root.dataset.view = [east, north, scale].map((value) => value.toPrecision(6));
  }
  function redraw() {
    if (!queued) requestAnimationFrame(() => queued && draw());
    queued = true;
  }

  function fit(bounds) {
    [width, height] = [canvas.clientWidth, canvas.clientHeight];
    const margin = Math.min(site.arrows.length ? arrowPx : 36, width / 6);
    const scaleOf = ([x0, y0, x1, y1]) => Math.min((width - 2 * margin) / Math.max(x1 - x0, 10), (height - 2 * margin) / Math.max(y1 - y0, 10));
    [box, fitted, scale, east, north] = [bounds, scaleOf(whole), scaleOf(bounds), (bounds[0] + bounds[2]) / 2, (bounds[1] + bounds[3]) / 2];
    canvas.style.touchAction = bounds === whole ? "pan-y" : "none";
    redraw();
  }
  function move(dx, dy, factor = 1, px = width / 2, py = height / 2) {
    const next = Math.min(Math.max(scale * factor, fitted / 4), fitted * LARGEST_ZOOM), shift = 1 / scale - 1 / next;
    [east, north, scale] = [east + (px - width / 2) * shift - dx / next, north - (py - height / 2) * shift + dy / next, next];
    const half = Math.min(width, height) / scale / 4;
    box = [east - half, north - half, east + half, north + half];
    if (factor !== 1) canvas.style.touchAction = "none";
    tip.hidden = true;
    redraw();
  }

  function choose(chosen) {
    view = chosen;
    const key = unpack(view.key, Uint8Array), all = Uint32Array.from(key.keys());
    members = view.keys.map((_, at) => all.filter((i) => key[i] === at));
    legend.replaceChildren();
    for (const at of view.order ?? [...view.keys.keys()].reverse()) {
      if (!members[at].length) continue;
      const entry = legend.appendChild(document.createElement("span")), swatch = entry.appendChild(document.createElement("canvas"));
      swatch.width = swatch.height = 36;
      mark(swatch.getContext("2d"), view.keys[at], 18, 18, 7 + 2 * view.keys[at].grade);
      entry.append(view.keys[at].label);
    }
    legend.prepend(Object.assign(document.createElement("b"), { textContent: [view.title, view.unit].filter(Boolean).join(", ") }));
    [...choices.children].forEach((button, at) => button.setAttribute("aria-pressed", site.views[at] === view));
    redraw();
  }

  function nearest({ offsetX, offsetY }) {
    let found = -1, least = 14 ** 2;
    for (let i = 0; i < x.length; i++) {
      const distance = (across(x[i]) - offsetX) ** 2 + (down(y[i]) - offsetY) ** 2;
      if (distance < least) [found, least] = [i, distance];
    }
    return found;
  }
  function describe(event) {
    const i = nearest(event);
    if ((tip.hidden = i < 0)) return;
    const slow = Math.abs(velocity[i]) < 0.5, pace = `${+(velocity[i] * (slow ? 365.25 : 1)).toPrecision(3)} mm/${slow ? "year" : "day"} over ${site.span}`;
    const facts = [site.names[i], `${site.levels[level[i]]}; data ${site.healths[health[i]]}`, !isNaN(velocity[i]) && pace, rank[i] && `group ${rank[i]}`];
    tip.textContent = facts.filter(Boolean).join("\n");
    tip.style.left = `${Math.max(0, Math.min(event.offsetX + 14, width - tip.offsetWidth))}px`;
    tip.style.top = `${event.offsetY + 14}px`;
  }

  canvas.addEventListener("pointerdown", (event) => ((drag = event), canvas.setPointerCapture(event.pointerId), describe(event)));
  for (const end of ["pointerup", "pointercancel"]) canvas.addEventListener(end, () => (drag = null));
  canvas.addEventListener("pointerleave", (event) => (tip.hidden ||= event.pointerType === "mouse"));
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return describe(event);
    if (event.pointerId === drag.pointerId) move(event.clientX - drag.clientX, event.clientY - drag.clientY), (drag = event);
  });
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    move(0, 0, Math.exp(-event.deltaY * (event.deltaMode ? 0.06 : 0.002)), event.offsetX, event.offsetY);
  }, { passive: false });
  const KEYS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60], "+": [0, 0, 1.6], "=": [0, 0, 1.6], "-": [0, 0, 1 / 1.6] };
  canvas.addEventListener("keydown", (event) => KEYS[event.key] && !event.ctrlKey && !event.metaKey && (event.preventDefault(), move(...KEYS[event.key])));
  for (const button of root.querySelectorAll("[data-zoom]")) button.onclick = () => (+button.dataset.zoom ? move(0, 0, +button.dataset.zoom) : fit(whole));
  document.addEventListener("click", (event) => {
    const corners = site.outlines.find((each) => each.rank === +event.target.dataset?.rank)?.corners;
    if (!corners) return;
    const [xs, ys] = [0, 1].map((axis) => corners.map((corner) => corner[axis]));
    const margin = Math.max(Math.max(...xs) - Math.min(...xs), Math.max(whole[2], whole[3]) / 50) / 2;
    fit([Math.min(...xs) - margin, Math.min(...ys) - margin, Math.max(...xs) + margin, Math.max(...ys) + margin]);
  });
  for (const each of site.views) choices.append(Object.assign(document.createElement("button"), { textContent: each.title, onclick: () => choose(each) }));

  addEventListener("resize", () => canvas.clientWidth !== width && fit(box));
  addEventListener("beforeprint", () => (root.classList.add("paper"), fit(box), draw(3)));
  addEventListener("afterprint", () => (root.classList.remove("paper"), fit(box)));
  picture.onload = redraw;
  if (site.image) picture.src = site.image.address;
  choose(site.views[0]);
  fit(whole);
})();
